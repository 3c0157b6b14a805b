# The same names and fields as BCS's PortPool, so either definition serves either program.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: portpools.networkextension.bkbcs.tencent.com
spec:
  group: networkextension.bkbcs.tencent.com
  scope: Namespaced
  names: { kind: PortPool, listKind: PortPoolList, plural: portpools, singular: portpool }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Status, type: string, jsonPath: .status.status }
        - { name: Policy, type: string, jsonPath: .spec.allocatePolicy, priority: 1 }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
        - { name: Message, type: string, jsonPath: '.status.poolItems[?(@.message!="")].message' }
      schema:
        openAPIV3Schema:
          description: Ranges of load balancer ports, which pods claim by annotation.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [poolItems]
              properties:
                allocatePolicy:
                  description: '"default" takes from the first item with room, "average" from the item with the most.'
                  type: string
                listenerAttribute:
                  description: Settings for cloud listeners, such as healthCheck, sessionTime and awsAttributes.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                poolItems:
                  description: Each item adds capacity. One that is removed serves its pods until they have gone.
                  type: array
                  maxItems: 1000
                  x-kubernetes-validations:
                    - rule: self.all(item, item.endPort > item.startPort)
                      message: endPort must be above startPort. It is the port after the last one.
                  items:
                    type: object
                    required: [itemName, loadBalancerIDs, startPort, endPort]
                    properties:
                      itemName:
                        description: Unique in the pool.
                        type: string
                        minLength: 1
                        maxLength: 128
                      loadBalancerIDs:
                        description: A port is served by all of them. router:NAME, [REGION:]lb-ID, an NLB's ARN, or local:IP.
                        type: array
                        minItems: 1
                        items: { type: string }
                      startPort:
                        description: The first port. It cannot change.
                        type: integer
                        minimum: 1
                        maximum: 65535
                      endPort:
                        description: The port after the last. It may only grow.
                        type: integer
                        minimum: 1
                        maximum: 65535
                      segmentLength:
                        description: How many adjacent ports one request gets; 0 means 1. It cannot change.
                        type: integer
                        minimum: 0
                        maximum: 65535
                      protocol:
                        description: TCP, UDP, or the default, "TCP,UDP".
                        type: string
                      external:
                        description: Free text that is passed on to pods.
                        type: string
                      certificate:
                        description: Kept for BCS. It has no effect here.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      uptimeCheck:
                        description: Kept for BCS. It has no effect here.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                status:
                  description: Ready or NotReady.
                  type: string
                poolItems:
                  type: array
                  items:
                    type: object
                    properties:
                      itemName: { type: string }
                      loadBalancerIDs: { type: array, items: { type: string } }
                      startPort: { type: integer }
                      endPort: { type: integer }
                      segmentLength: { type: integer }
                      protocol: { type: array, items: { type: string } }
                      external: { type: string }
                      status:
                        description: Ready, NotReady or Deleting.
                        type: string
                      message:
                        description: What is wrong or limited, if anything.
                        type: string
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
