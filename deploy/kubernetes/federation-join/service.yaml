# Named as the NeuVector exporter's Service is, so that Prometheus needs no change. Applying it takes that one over.
apiVersion: v1
kind: Service
metadata:
  name: neuvector-svc-prometheus-exporter
  namespace: neuvector
  labels:
    app.kubernetes.io/name: fleetport-federation-join
spec:
  selector:
    app.kubernetes.io/name: fleetport-federation-join
  ports:
    - name: prometheus-exporter
      port: 8068
      targetPort: metrics
