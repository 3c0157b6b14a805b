apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleetport-federation-join
  namespace: neuvector
  labels:
    app.kubernetes.io/name: fleetport-federation-join
spec:
  # Pods take turns to join, and share their count of failed logins, only on PostgreSQL (FLEETPORT_DATABASE_URL).
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: fleetport-federation-join
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fleetport-federation-join
      annotations:
        prometheus.io/scrape: 'true'
        prometheus.io/port: '8068'
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: federation-join
          # Build it from deploy/Dockerfile, target federation-join, and push it to your registry.
          image: fleetport/federation-join:0.1.0
          envFrom:
            - configMapRef:
                name: fleetport-federation-join
            - secretRef:
                name: fleetport-federation-join
          ports:
            - name: metrics
              containerPort: 8068
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 50m, memory: 160Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data
              mountPath: /var/lib/fleetport
            - name: controller-certificate
              mountPath: /run/neuvector
              readOnly: true
            - name: credentials
              mountPath: /run/credentials
              readOnly: true
      volumes:
        - name: credentials
          secret: { secretName: fleetport-federation-join }
        - name: data
          persistentVolumeClaim: { claimName: fleetport-federation-join }
        # NeuVector's chart makes this Secret. Only the certificate is mounted, and not its key.
        - name: controller-certificate
          secret:
            secretName: neuvector-controller-secret
            optional: true
            items: [{ key: ssl-cert.pem, path: controller.pem }]
