# Add this for --mode standalone.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: fleetport-policy-detector-standalone }
rules:
  - {
      apiGroups: [work.karmada.io],
      resources: [resourcebindings, clusterresourcebindings],
      verbs: [create, update],
    }
  # For a binding's owner reference, where the API server enforces permissions on those.
  - { apiGroups: ['*'], resources: ['*/finalizers'], verbs: [update] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: fleetport-policy-detector-standalone }
roleRef:
  { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetport-policy-detector-standalone }
subjects:
  - { kind: ServiceAccount, namespace: karmada-system, name: fleetport-policy-detector }
