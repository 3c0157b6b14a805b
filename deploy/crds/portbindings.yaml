# The same names and fields as BCS's PortBinding, so either definition serves either program.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: portbindings.networkextension.bkbcs.tencent.com
spec:
  group: networkextension.bkbcs.tencent.com
  scope: Namespaced
  names: { kind: PortBinding, listKind: PortBindingList, plural: portbindings, singular: portbinding }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Status, type: string, jsonPath: .status.status }
        - { name: Pool, type: string, jsonPath: '.spec.portBindingList[0].poolName' }
        - { name: Protocol, type: string, jsonPath: '.spec.portBindingList[0].protocol' }
        - {
            name: Address,
            type: string,
            jsonPath: '.spec.portBindingList[0].poolItemLoadBalancers[0].ips[0]',
          }
        - { name: Port, type: integer, jsonPath: '.spec.portBindingList[0].startPort' }
        - { name: Message, type: string, jsonPath: .status.message, priority: 1 }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: The ports of the pod of the same name. port-allocator writes it, and undoes edits.
          type: object
          properties:
            spec:
              type: object
              properties:
                portBindingList:
                  type: array
                  items:
                    type: object
                    required:
                      [poolName, poolNamespace, poolItemName, protocol, startPort, endPort, rsStartPort]
                    properties:
                      poolName: { type: string }
                      poolNamespace: { type: string }
                      poolItemName: { type: string }
                      protocol: { type: string }
                      startPort:
                        description: The first port on the load balancers.
                        type: integer
                      endPort:
                        description: The last port on the load balancers, or 0 for a single port.
                        type: integer
                      rsStartPort:
                        description: The pod's first port.
                        type: integer
                      hostPort:
                        description: Whether traffic goes to the node, at the container port's hostPort.
                        type: boolean
                      external: { type: string }
                      loadBalancerIDs: { type: array, items: { type: string } }
                      listenerAttribute: { type: object, x-kubernetes-preserve-unknown-fields: true }
                      uptimeCheck: { type: object, x-kubernetes-preserve-unknown-fields: true }
                      poolItemLoadBalancers:
                        type: array
                        items:
                          type: object
                          properties:
                            loadbalancerName: { type: string }
                            loadbalancerID: { type: string }
                            region: { type: string }
                            type: { type: string }
                            ips: { type: array, items: { type: string } }
                            dnsName: { type: string }
                            scheme: { type: string }
                            awsLBType: { type: string }
            status:
              type: object
              properties:
                status:
                  description: NotReady, PartialReady, Ready, or Cleaned while the ports are kept for a pod to come.
                  type: string
                updateTime:
                  description: When the status last changed. A keep window runs from it.
                  type: string
                message:
                  description: Why the ports do not all work yet.
                  type: string
                portBindingType: { type: string }
                portPoolBindStatusList:
                  type: array
                  items:
                    type: object
                    properties:
                      portPoolName: { type: string }
                      portPoolNamespace: { type: string }
                      poolItemName: { type: string }
                      startPort: { type: integer }
                      endPort: { type: integer }
                      status: { type: string }
                      uptimeCheckStatus: { type: object, x-kubernetes-preserve-unknown-fields: true }
