# An Ingress, with its class and its Service. Try it with:
#   fleetport router render -f deploy/routes/ingress.yaml
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: fleetport
spec:
  controller: fleetport.io/router
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: blog
  namespace: default
spec:
  ingressClassName: fleetport
  rules:
    - host: blog.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: blog, port: { number: 80 } }
---
apiVersion: v1
kind: Service
metadata:
  name: blog
  namespace: default
spec:
  selector: { app: blog }
  ports:
    - { name: http, port: 80, targetPort: 8080 }
