apiVersion: apps/v1
kind: Deployment
metadata:
  name: nginx
  labels: { app: nginx }
spec:
  replicas: 2
  selector:
    matchLabels: { app: nginx }
  template:
    metadata:
      labels: { app: nginx }
    spec:
      containers:
        - name: nginx
          image: nginx:1.27
          envFrom:
            - secretRef: { name: nginx }
---
apiVersion: v1
kind: Secret
metadata:
  name: nginx
  labels: { app: nginx }
stringData:
  API_TOKEN: example-only
