# A Route, and the EndpointSlice that a cluster would make for its Service. Try it with:
#   fleetport router render -f deploy/routes/shop.yaml
apiVersion: route.openshift.io/v1
kind: Route
metadata:
  name: shop
  namespace: default
  annotations:
    haproxy.router.openshift.io/timeout: 2m
spec:
  host: shop.example.com
  to:
    kind: Service
    name: shop
  port:
    targetPort: http
  tls:
    termination: edge
    insecureEdgeTerminationPolicy: Redirect
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: shop-1
  namespace: default
  labels:
    kubernetes.io/service-name: shop
addressType: IPv4
ports:
  - name: http
    port: 8080
endpoints:
  - addresses: [10.244.1.5]
    targetRef: { kind: Pod, name: shop-a }
  - addresses: [10.244.2.7]
    targetRef: { kind: Pod, name: shop-b }
