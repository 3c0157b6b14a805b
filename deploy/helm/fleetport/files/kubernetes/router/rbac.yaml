# All that the router needs. It may read no Secret: a namespace grants those that its Routes and Ingresses name (docs/router.md).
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
  - apiGroups: [networking.k8s.io]
    resources: [ingresses, ingressclasses]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses/status]
    verbs: [patch]
  - apiGroups: ['']
    resources: [services]
    verbs: [list, watch]
  # An Ingress's problems are reported as Events.
  - apiGroups: ['']
    resources: [events]
    verbs: [create, patch]
  # Only for the cluster's tokens at /metrics.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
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
---
# Where routers record when each Ingress claimed its hosts.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fleetport-router
  namespace: fleetport
rules:
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [fleetport-router-claims]
    verbs: [list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fleetport-router
  namespace: fleetport
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: fleetport-router
subjects:
  - kind: ServiceAccount
    name: fleetport-router
    namespace: fleetport
