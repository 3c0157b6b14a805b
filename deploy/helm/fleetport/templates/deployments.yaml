{{- range $c := include "fleetport.components" . | fromJsonArray }}
{{- $values := $c.values }}
{{- $common := include "fleetport.container.common" (list $ $c) | fromYaml }}
{{- $own := include (printf "fleetport.container.%s" $c.name) (list $ $c) | fromYaml }}
{{- $scheme := empty $.Values.tls.http | ternary "HTTP" "HTTPS" }}
{{- $container := dict }}
{{- range $key := list "args" "env" "ports" "files" "volumes" "volumeMounts" }}
  {{- $_ := set $container $key (concat (get $common $key | default list) (get $own $key | default list) (get $values $key | default list)) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $c.fullname }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- toYaml $c.labels | nindent 4 }}
spec:
  replicas: {{ $values.replicas }}
  strategy:
    {{- if $c.sqlite }}
    type: Recreate
    {{- else if $values.hostNetwork }}
    # A second pod on the node could not have the ports.
    type: RollingUpdate
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
    {{- else }}
    type: RollingUpdate
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
    {{- end }}
  selector:
    matchLabels: {{- toYaml $c.selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (dict) $c.labels ($values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        # Variables are read only at the start. Files are read again, so they need no restart.
        checksum/variables: {{ list $values.settings (and $c.postgres $.Values.database.url) | toJson | sha256sum | quote }}
        {{- with $values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ $c.fullname }}
      automountServiceAccountToken: {{ $c.inCluster }}
      # The links of a Service named fleetport-… are of no use to it.
      enableServiceLinks: false
      {{- if $values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with pick $values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}{{ toYaml . | nindent 6 }}{{ end }}
      topologySpreadConstraints:
        {{- with $values.topologySpreadConstraints }}{{ toYaml . | nindent 8 }}{{ else }}
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- toYaml $c.selector | nindent 14 }}
        {{- end }}
      terminationGracePeriodSeconds: {{ $values.terminationGracePeriodSeconds | default 30 }}
      securityContext:
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: {{ $c.name }}
          image: {{ include "fleetport.image" (list $ $c) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: {{- toYaml $container.args | nindent 12 }}
          {{- with $container.env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- if or $values.settings $values.existingSecret }}
          envFrom:
            {{- if $values.settings }}
            - configMapRef: { name: {{ $c.fullname }}-settings }
            {{- end }}
            {{- with $values.existingSecret }}
            - secretRef: { name: {{ quote . }} }
            {{- end }}
          {{- end }}
          ports: {{- toYaml $container.ports | nindent 12 }}
          startupProbe:
            httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            {{- /* /readyz also fails while the allocator is away, which must not take the router's Routes out of their Service. */}}
            httpGet: { path: {{ if and $c.router $values.routes.enabled }}/healthz/ready{{ else }}/readyz{{ end }}, port: http, scheme: {{ $scheme }} }
            periodSeconds: 5
            timeoutSeconds: 5
          {{- if not $c.sqlite }}
          # Calls still arrive until every node has heard that the pod is leaving.
          lifecycle:
            preStop:
              sleep: { seconds: 5 }
          {{- end }}
          resources: {{- toYaml $values.resources | nindent 12 }}
          securityContext: {{- include "fleetport.capabilities" (list $ $c) | fromJsonArray | include "fleetport.securityContext" | nindent 12 }}
          volumeMounts:
            - { name: data, mountPath: /var/lib/fleetport }
            - { name: files, mountPath: /run/fleetport, readOnly: true }
            {{- with $container.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: data
          {{- if $c.sqlite }}
          persistentVolumeClaim: { claimName: {{ $values.persistence.existingClaim | default $c.fullname | quote }} }
          {{- else }}
          emptyDir: {}
          {{- end }}
        - name: files
          projected:
            defaultMode: 288 # 0440
            sources: {{- toYaml $container.files | nindent 14 }}
        {{- with $container.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
