# All that the router needs. It may read no Secret: a namespace grants those that its Routes name (docs/router.md).
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fleetport-router
  namespace: fleetport
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetport-router
rules:
  - apiGroups: [route.openshift.io]
    resources: [routes]
    verbs: [list, watch]
  - apiGroups: [route.openshift.io]
    resources: [routes/status]
    verbs: [patch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  # Only for --namespace-labels.
  - apiGroups: ['']
    resources: [namespaces]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetport-router
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fleetport-router
subjects:
  - kind: ServiceAccount
    name: fleetport-router
    namespace: fleetport
