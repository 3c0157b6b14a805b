# Add this to let "fleetport apply" create, and "fleetport delete" delete, resources other than policies.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: fleetport-policy-detector-apply }
rules:
  - { apiGroups: ['*'], resources: ['*'], verbs: [create, delete] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: fleetport-policy-detector-apply }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetport-policy-detector-apply }
subjects:
  - { kind: ServiceAccount, namespace: karmada-system, name: fleetport-policy-detector }
