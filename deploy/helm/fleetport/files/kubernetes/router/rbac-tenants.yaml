# What tenants may do with Routes. OpenShift has its own roles and checks, so do not apply this there.
# No tenant may write a Route's status, where the router records when the Route claimed its host.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetport-router-routes-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
    rbac.authorization.k8s.io/aggregate-to-edit: 'true'
    rbac.authorization.k8s.io/aggregate-to-admin: 'true'
rules:
  - apiGroups: [route.openshift.io]
    resources: [routes, routes/status]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetport-router-routes-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: 'true'
    rbac.authorization.k8s.io/aggregate-to-admin: 'true'
rules:
  - apiGroups: [route.openshift.io]
    resources: [routes]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [route.openshift.io]
    resources: [routes/custom-host]
    verbs: [create]
---
# As on OpenShift, choosing a host or a certificate needs "create" on routes/custom-host, and changing a host needs "update".
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: fleetport-router-custom-host
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [route.openshift.io]
        apiVersions: [v1]
        resources: [routes]
        operations: [CREATE, UPDATE]
  variables:
    - name: customHost
      expression: authorizer.group('route.openshift.io').resource('routes').subresource('custom-host').namespace(request.namespace)
    - name: hosts
      expression: >-
        [object, oldObject].map(route, route == null ? [dyn(''), dyn(''), dyn(false)] : [
          dyn(route.?spec.?host.orValue('')),
          dyn(route.?spec.?subdomain.orValue('')),
          dyn(route.?spec.?wildcardPolicy.orValue('') == 'Subdomain')
        ])
    - name: certificates
      expression: >-
        [object, oldObject].map(route, route == null ? '' :
          route.?spec.?tls.?certificate.orValue('') + route.?spec.?tls.?key.orValue('') +
          route.?spec.?tls.?caCertificate.orValue('') + route.?spec.?tls.?externalCertificate.?name.orValue(''))
  validations:
    - expression: oldObject != null || variables.hosts[0][0] == '' || variables.customHost.check('create').allowed()
      message: Setting spec.host needs the right to create routes/custom-host. Leave it out, or use spec.subdomain.
      reason: Forbidden
    - expression: oldObject == null || variables.hosts[0] == variables.hosts[1] || variables.customHost.check('update').allowed()
      message: Changing spec.host, spec.subdomain or spec.wildcardPolicy needs the right to update routes/custom-host. Create a new Route instead.
      reason: Forbidden
    - expression: variables.certificates[0] == '' || variables.certificates[0] == variables.certificates[1] || variables.customHost.check('create').allowed()
      message: Setting a Route's certificate needs the right to create routes/custom-host.
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: fleetport-router-custom-host
spec:
  policyName: fleetport-router-custom-host
  validationActions: [Deny]
