# Bind this role to whoever reads a router's /metrics with a token of the cluster (docs/router.md).
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetport-router-metrics-reader
rules:
  - apiGroups: [route.openshift.io]
    resources: [routers/metrics]
    verbs: [get]
