# A pool on the HAProxy router named "edge", and a Deployment whose pods each get one of its ports.
apiVersion: networkextension.bkbcs.tencent.com/v1
kind: PortPool
metadata:
  name: portpool-sample
spec:
  poolItems:
    - itemName: item1
      loadBalancerIDs: ['router:edge']
      startPort: 21000
      endPort: 21100
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: game-server
spec:
  replicas: 2
  selector:
    matchLabels: { app: game-server }
  template:
    metadata:
      labels: { app: game-server }
      annotations:
        portpools.networkextension.bkbcs.tencent.com: 'true'
        ports.portpools.networkextension.bkbcs.tencent.com: portpool-sample TCP 8000
    spec:
      containers:
        # Its address is in BCS_PORTPOOL_PORT_VIPLIST_TCP_8000, and /etc/podinfo/annotations says when that works.
        - name: server
          image: python:3-alpine
          command: [python, -m, http.server, '8000']
          ports:
            - containerPort: 8000
          volumeMounts:
            - { name: podinfo, mountPath: /etc/podinfo }
      volumes:
        - name: podinfo
          downwardAPI:
            items:
              - path: annotations
                fieldRef: { fieldPath: metadata.annotations }
