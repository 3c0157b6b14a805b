# What the gateway needs to find targets with --in-cluster. It only reads, and reads no Secret.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fleetport-metrics-gateway
  namespace: fleetport
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetport-metrics-gateway
rules:
  - apiGroups: ['']
    resources: [pods, services]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetport-metrics-gateway
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fleetport-metrics-gateway
subjects:
  - kind: ServiceAccount
    name: fleetport-metrics-gateway
    namespace: fleetport
