# Optional. Lets the router read every Secret, so that no namespace has to grant it those of its Ingresses and Routes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetport-router-secrets
rules:
  - apiGroups: ['']
    resources: [secrets]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetport-router-secrets
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fleetport-router-secrets
subjects:
  - kind: ServiceAccount
    name: fleetport-router
    namespace: fleetport
