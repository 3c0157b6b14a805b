# What policy-detector needs in both modes, on the API server that holds the policies.
apiVersion: v1
kind: ServiceAccount
metadata: { name: fleetport-policy-detector, namespace: karmada-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: fleetport-policy-detector }
rules:
  # Any object can be a template, and a claim or a reconcile is a patch of its metadata.
  - { apiGroups: ['*'], resources: ['*'], verbs: [get, list, watch, patch] }
  # The API server asks for these even for a label on a role or a role binding. Leave them out if no policy selects those.
  - { apiGroups: [rbac.authorization.k8s.io], resources: [roles, clusterroles], verbs: [escalate, bind] }
  # A rollout makes a temporary policy.
  - apiGroups: [policy.karmada.io]
    resources: [propagationpolicies, clusterpropagationpolicies]
    verbs: [create, delete]
  - { apiGroups: [''], resources: [events], verbs: [create] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: fleetport-policy-detector }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetport-policy-detector }
subjects:
  - { kind: ServiceAccount, namespace: karmada-system, name: fleetport-policy-detector }
---
# In --state-namespace: the template hash's key, and the records of rollouts.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: fleetport-policy-detector, namespace: karmada-system }
rules:
  - { apiGroups: [''], resources: [secrets], verbs: [create] }
  - { apiGroups: [''], resources: [configmaps], verbs: [create, update, delete] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: fleetport-policy-detector, namespace: karmada-system }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: fleetport-policy-detector }
subjects:
  - { kind: ServiceAccount, namespace: karmada-system, name: fleetport-policy-detector }
