# A GameServerSet whose servers each keep a public TCP port for as long as they exist. See docs/game-servers.md.
apiVersion: networkextension.bkbcs.tencent.com/v1
kind: PortPool
metadata:
  name: worlds
  annotations:
    # Name your provider: gke, aks, eks, ack or metallb.
    fleetport.io/service-template: |
      preset: metallb
    fleetport.io/growth: |
      main: { maxLoadBalancers: 6 }
spec:
  poolItems:
    - itemName: main
      loadBalancerIDs: ['service:worlds']
      startPort: 20000
      endPort: 20050
      protocol: TCP
---
apiVersion: game.kruise.io/v1alpha1
kind: GameServerSet
metadata:
  name: world
spec:
  replicas: 2
  updateStrategy:
    rollingUpdate:
      podUpdatePolicy: InPlaceIfPossible
  gameServerTemplate:
    metadata:
      annotations:
        portpools.networkextension.bkbcs.tencent.com: 'true'
        ports.portpools.networkextension.bkbcs.tencent.com: worlds TCP game
        readinessgate.portpools.networkextension.bkbcs.tencent.com: 'true'
        keepduration.portbinding.bkbcs.tencent.com: 1h
    spec:
      containers:
        - name: game
          image: example.com/world:1
          ports:
            - { name: game, containerPort: 25565 }
