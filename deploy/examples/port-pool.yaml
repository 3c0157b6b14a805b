# A hundred ports that port-allocator forwards by itself, for trying things:
#   fleetport allocate web --pool demo --target 127.0.0.1:8000
apiVersion: networkextension.bkbcs.tencent.com/v1
kind: PortPool
metadata:
  name: demo
  namespace: default
spec:
  poolItems:
    - itemName: local
      loadBalancerIDs:
        - local:127.0.0.1
      startPort: 20000
      # The port after the last one.
      endPort: 20100
