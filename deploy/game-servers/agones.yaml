# An Agones Fleet whose servers each get a public UDP port of a load balancer. See docs/game-servers.md.
apiVersion: networkextension.bkbcs.tencent.com/v1
kind: PortPool
metadata:
  name: arena
  annotations:
    # Name your provider: gke, aks, eks, ack or metallb.
    fleetport.io/service-template: |
      preset: metallb
    fleetport.io/growth: |
      main: { maxLoadBalancers: 6 }
spec:
  poolItems:
    - itemName: main
      loadBalancerIDs: ['service:arena']
      startPort: 20000
      endPort: 20050
      protocol: UDP
---
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: arena
spec:
  replicas: 2
  template:
    spec:
      ports:
        # With the policy None, Agones declares the port and takes no port of the node.
        - { name: default, portPolicy: None, containerPort: 7654, protocol: UDP }
      template:
        metadata:
          annotations:
            portpools.networkextension.bkbcs.tencent.com: 'true'
            ports.portpools.networkextension.bkbcs.tencent.com: arena UDP 7654/passthrough
        spec:
          containers:
            - name: game
              image: example.com/arena:1
              env:
                # Fleetport fills this in. It is declared here so that PORT, which comes later, can refer to it.
                - { name: FLEETPORT_PUBLIC_PORT_UDP_7654, value: '' }
                - { name: PORT, value: $(FLEETPORT_PUBLIC_PORT_UDP_7654) }
