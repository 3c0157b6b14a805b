apiVersion: v1
kind: ServiceAccount
metadata:
  name: port-allocator
  namespace: fleetport
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetport-port-allocator
rules:
  # Patching keeps a pod's annotations current, and opens its readiness gate.
  - apiGroups: ['']
    resources: [pods]
    verbs: [get, list, watch, patch]
  - apiGroups: ['']
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: ['']
    resources: [events]
    verbs: [create, patch]
  # For the external address of a router's node.
  - apiGroups: ['']
    resources: [nodes]
    verbs: [get]
  # Its UID tells this cluster from others.
  - apiGroups: ['']
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  # Patching adds and removes finalizers.
  - apiGroups: [networkextension.bkbcs.tencent.com]
    resources: [portpools]
    verbs: [list, watch, patch]
  - apiGroups: [networkextension.bkbcs.tencent.com]
    resources: [portbindings]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [networkextension.bkbcs.tencent.com]
    resources: [portpools/status, portbindings/status]
    verbs: [patch]
  # To see whether BCS's pod webhook is still active.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetport-port-allocator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fleetport-port-allocator
subjects:
  - kind: ServiceAccount
    name: port-allocator
    namespace: fleetport
---
# Only pools with "service:" load balancers need this role. To allow them in some namespaces only, replace the
# ClusterRoleBinding with a RoleBinding in each, and keep "list" and "watch" on Services for the whole cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetport-port-allocator-services
rules:
  - apiGroups: ['']
    resources: [services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, create, update, delete]
  # A Service's events say why it has no address.
  - apiGroups: ['']
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetport-port-allocator-services
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fleetport-port-allocator-services
subjects:
  - kind: ServiceAccount
    name: port-allocator
    namespace: fleetport
