# OpenShift's Route, for clusters that do not have it. Do not apply this on OpenShift.
# It checks types and ranges. The router checks the rest, and says what is wrong in the Route's status.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: routes.route.openshift.io
spec:
  group: route.openshift.io
  scope: Namespaced
  names: { kind: Route, listKind: RouteList, plural: routes, singular: route }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Host, type: string, jsonPath: '.status.ingress[0].host' }
        - { name: Path, type: string, jsonPath: .spec.path }
        - { name: Service, type: string, jsonPath: .spec.to.name }
        - { name: TLS, type: string, jsonPath: .spec.tls.termination }
        - {
            name: Admitted,
            type: string,
            jsonPath: '.status.ingress[0].conditions[?(@.type=="Admitted")].status',
          }
        - {
            name: Reason,
            type: string,
            jsonPath: '.status.ingress[0].conditions[?(@.type=="Admitted")].reason',
          }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Makes a Service reachable at a host name, through the router.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [to]
              properties:
                host:
                  description: The DNS name to serve. The namespace that claimed a host first owns it.
                  type: string
                  maxLength: 253
                subdomain:
                  description: Without a host, the Route is served at this name under the router's domain.
                  type: string
                  maxLength: 253
                path:
                  description: Serves only this path and those below it.
                  type: string
                  pattern: ^(/|$)
                wildcardPolicy:
                  description: With Subdomain, the host www.example.com stands for every name directly under example.com.
                  type: string
                  enum: [None, Subdomain, '']
                  default: None
                to: &backend
                  description: A Service in the Route's namespace.
                  type: object
                  required: [name]
                  properties:
                    kind: { type: string, enum: [Service, ''], default: Service }
                    name: { type: string, minLength: 1 }
                    weight:
                      description: Its share of new clients, against the weights of the other Services.
                      type: integer
                      minimum: 0
                      maximum: 256
                      default: 100
                alternateBackends:
                  description: Further Services that share the traffic.
                  type: array
                  maxItems: 3
                  items: *backend
                port:
                  type: object
                  required: [targetPort]
                  properties:
                    targetPort:
                      description: The name or number of the endpoints' port. Without it, all their ports are used.
                      x-kubernetes-int-or-string: true
                tls:
                  type: object
                  required: [termination]
                  properties:
                    termination:
                      description: edge ends TLS at the router, reencrypt begins it again to the pod, and passthrough leaves it to the pod.
                      type: string
                      enum: [edge, reencrypt, passthrough]
                    insecureEdgeTerminationPolicy:
                      description: What happens to plain HTTP requests. By default they are not served.
                      type: string
                      enum: [None, Allow, Redirect, '']
                    certificate:
                      description: In PEM. Without one, the router's default certificate is used.
                      type: string
                    key:
                      description: The certificate's private key, in PEM.
                      type: string
                    caCertificate:
                      description: The certificate's issuers, in PEM.
                      type: string
                    destinationCACertificate:
                      description: For reencrypt, the authorities that pods' certificates are checked against.
                      type: string
                    externalCertificate:
                      description: A TLS Secret in the Route's namespace, in place of certificate and key.
                      type: object
                      properties:
                        name: { type: string }
                httpHeaders:
                  type: object
                  properties:
                    actions:
                      type: object
                      properties:
                        request: &actions
                          description: Headers to set or delete, in order.
                          type: array
                          maxItems: 20
                          items:
                            type: object
                            required: [name, action]
                            properties:
                              name: { type: string, minLength: 1, maxLength: 255 }
                              action:
                                type: object
                                required: [type]
                                properties:
                                  type: { type: string, enum: [Set, Delete] }
                                  set:
                                    type: object
                                    required: [value]
                                    properties:
                                      value: { type: string, minLength: 1, maxLength: 16384 }
                        response: *actions
            status:
              type: object
              properties:
                ingress:
                  description: One entry for each router that has decided on the Route.
                  type: array
                  items:
                    type: object
                    properties:
                      routerName: { type: string }
                      routerCanonicalHostname: { type: string }
                      host: { type: string }
                      wildcardPolicy: { type: string }
                      conditions:
                        type: array
                        items:
                          type: object
                          required: [type, status]
                          properties:
                            type: { type: string }
                            status: { type: string }
                            reason: { type: string }
                            message: { type: string }
                            lastTransitionTime: { type: string, format: date-time }
