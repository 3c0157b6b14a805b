apiVersion: apps/v1
kind: Deployment
metadata:
  name: redis
  labels: { app: redis }
spec:
  replicas: 1
  selector:
    matchLabels: { app: redis }
  template:
    metadata:
      labels: { app: redis }
    spec:
      containers:
        - name: redis
          image: redis:7.4
          args: [/etc/redis/redis.conf]
          volumeMounts:
            - { name: config, mountPath: /etc/redis }
      volumes:
        - name: config
          configMap: { name: redis }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: redis
  labels: { app: redis }
data:
  redis.conf: |
    maxmemory 64mb
