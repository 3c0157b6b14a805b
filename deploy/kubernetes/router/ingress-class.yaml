# The router serves the Ingresses that name this class. Annotate it with
# ingressclass.kubernetes.io/is-default-class: "true" to serve those that name none too.
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: fleetport
spec:
  controller: fleetport.io/router
