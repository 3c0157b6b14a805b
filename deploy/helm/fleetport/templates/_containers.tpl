{{/*
What is particular to each container, as YAML with the keys args, env, ports, files, volumes and volumeMounts.
The files are sources of one projected volume at /run/fleetport. Each of these takes (list ROOT COMPONENT).
*/}}

{{- define "fleetport.listenHost" -}}
{{- ternary "[::]" "0.0.0.0" .Values.ipv6 -}}
{{- end -}}

{{- define "fleetport.container.common" -}}
{{- $root := first . }}{{ $c := last . }}
{{- $host := include "fleetport.listenHost" $root }}
args:
  - --grpc-addr={{ $host }}:{{ $c.grpcPort }}
  - --http-addr={{ $host }}:{{ $c.httpPort }}
  - --data-dir=/var/lib/fleetport
  - --auth-tokens=/run/fleetport/tokens.csv
  {{- if $c.httpAuth }}
  - --http-auth
  {{- end }}
  {{- if $root.Values.tls.grpc }}
  - --tls-cert=/run/fleetport/tls.crt
  - --tls-key=/run/fleetport/tls.key
  {{- end }}
  {{- if $root.Values.tls.http }}
  - --http-tls-cert=/run/fleetport/tls.crt
  - --http-tls-key=/run/fleetport/tls.key
  {{- end }}
  {{- if $c.inCluster }}
  - --in-cluster
  {{- end }}
  {{- if $c.webhook }}
  - --webhook-addr={{ $host }}:9443
  {{- end }}
  {{- if and $c.webhook $c.inCluster }}
  - --webhook-cert=/run/fleetport/tls.crt
  - --webhook-key=/run/fleetport/tls.key
  - --webhook-token-file=/run/fleetport/webhook.token
  {{- end }}
{{- if $c.postgres }}
{{- $database := $root.Values.database }}
env:
  - name: FLEETPORT_DATABASE_URL
    valueFrom:
      secretKeyRef:
        name: {{ $database.existingSecret | default (printf "%s-database" (include "fleetport.fullname" $root)) | quote }}
        key: {{ empty $database.url | ternary $database.existingSecretKey "url" | quote }}
{{- end }}
ports:
  - { name: grpc, containerPort: {{ $c.grpcPort }} }
  - { name: http, containerPort: {{ $c.httpPort }} }
  {{- if $c.webhook }}
  - { name: webhook, containerPort: 9443 }
  {{- end }}
files:
  - secret:
      name: {{ include "fleetport.tokensSecret" $root | quote }}
      items: [{ key: {{ $c.name }}.csv, path: tokens.csv }]
  {{- if and $c.webhook $c.inCluster }}
  - secret:
      name: {{ include "fleetport.fullname" $root }}-webhook-token
      items: [{ key: {{ $c.name }}, path: webhook.token }]
  {{- end }}
  {{- with $c.tlsSecret }}
  - secret:
      name: {{ . }}
      items: [{ key: tls.crt, path: tls.crt }, { key: tls.key, path: tls.key }, { key: ca.crt, path: ca.crt }]
  {{- end }}
{{- end -}}

{{/* A variable in settings wins over the one that the chart would set. */}}
{{- define "fleetport.container.federation-join" -}}
{{- $c := last . }}{{ $values := $c.values }}
{{- $certificate := $values.controllerCertificate | default dict }}
{{- $variables := dict
  "CREDENTIALS_DIR" (and $values.existingSecret "/run/credentials")
  "CTRL_CERT_FILE" (and $certificate.secret "/run/fleetport/controller.pem")
  "EXPECTED_STORES_FILE" (and $values.expectedStores "/run/fleetport/expected-stores")
  "REJOIN_INTERVAL" $values.rejoinInterval }}
env:
  {{- range $name, $value := $variables }}
  {{- if and $value (not (hasKey ($values.settings | default dict) $name)) }}
  - { name: {{ $name }}, value: {{ quote $value }} }
  {{- end }}
  {{- end }}
files:
  {{- with $certificate.secret }}
  - secret:
      name: {{ quote . }}
      optional: true
      items: [{ key: {{ quote $certificate.key }}, path: controller.pem }]
  {{- end }}
  {{- if $values.expectedStores }}
  - configMap:
      name: {{ $c.fullname }}-stores
  {{- end }}
{{- with $values.existingSecret }}
volumes:
  - { name: credentials, secret: { secretName: {{ quote . }}, defaultMode: 288 } }
volumeMounts:
  - { name: credentials, mountPath: /run/credentials, readOnly: true }
{{- end }}
{{- end -}}

{{- define "fleetport.container.port-allocator" }}{{ end -}}

{{- define "fleetport.container.policy-detector" -}}
{{- $root := first . }}{{ $c := last . }}
args:
  {{- if $c.webhook }}
  - --mode={{ $c.values.mode }}
  {{- end }}
  {{- if $c.inCluster }}
  - --state-namespace={{ $root.Release.Namespace }}
  {{- end }}
  {{- if $c.values.metricServersSecret }}
  - --metric-servers=/run/fleetport/servers.yaml
  {{- end }}
  {{- if $c.karmada }}
  - --kubeconfig=/run/fleetport/kubeconfig
  - --webhook-url=https://{{ $c.values.karmada.webhookAddress | default (printf "%s.%s.svc" $c.webhookService $root.Release.Namespace) }}
  {{- end }}
files:
  {{- with $c.values.metricServersSecret }}
  - secret:
      name: {{ quote . }}
  {{- end }}
  {{- if $c.karmada }}
  - secret:
      name: {{ $c.values.karmada.kubeconfigSecret | quote }}
      items: [{ key: {{ $c.values.karmada.kubeconfigKey | quote }}, path: kubeconfig }]
  {{- end }}
{{- end -}}

{{- define "fleetport.container.metrics-gateway" -}}
{{- $root := first . }}{{ $c := last . }}
{{- $keySecret := include "fleetport.credentialsKeySecret" $root }}
args:
  - --config=/run/fleetport/targets.yaml
  {{- if $keySecret }}
  - --credentials-key=/run/fleetport/credentials.key
  {{- end }}
files:
  {{- with $keySecret }}
  - secret:
      name: {{ quote . }}
      items: [{ key: key, path: credentials.key }]
  {{- end }}
  - secret:
      name: {{ $c.fullname }}-targets
  - secret:
      name: {{ include "fleetport.tokensSecret" $root | quote }}
      items: [{ key: {{ include "fleetport.gatewayTokenKey" $root }}, path: gateway.token }, { key: reader.token, path: reader.token }]
{{- end -}}

{{- define "fleetport.container.router" -}}
{{- $root := first . }}{{ $c := last . }}
{{- $host := include "fleetport.listenHost" $root }}
{{- $routes := $c.values.routes }}{{ $pools := $c.values.pools }}
{{- $allocator := include "fleetport.routerAllocator" $root }}
{{- $ownAllocator := and $allocator (not $pools.allocator.address) }}
args:
  - --name={{ $c.values.name }}
  {{- if $routes.enabled }}
  - --listen-http={{ $host }}:{{ $routes.httpPort }}
  - --listen-https={{ $host }}:{{ $routes.httpsPort }}
  - --ingress-class={{ $routes.ingressClass.name | default (include "fleetport.fullname" $root) }}
  - --publish-service={{ $root.Release.Namespace }}/{{ $c.fullname }}-routes
  {{- if $routes.defaultCertificateSecret }}
  - --default-certificate-dir=/run/fleetport/default-certificate
  {{- end }}
  {{- end }}
  {{- if $allocator }}
  - --allocator={{ $allocator }}
  - --bind-address=$(POD_IP)
  - --udp-mode={{ $pools.udpMode }}
  {{- if $c.values.hostNetwork }}
  - --node=$(NODE_NAME)
  {{- end }}
  {{- if $pools.advertiseNode }}
  {{- if or $pools.advertiseAddress (not $c.values.hostNetwork) }}
  {{- fail "router.pools.advertiseNode needs router.hostNetwork, and no router.pools.advertiseAddress." }}
  {{- end }}
  - --advertise-node
  {{- end }}
  {{- with $pools.advertiseAddress }}
  - {{ printf "--advertise-address=%s" . | quote }}
  {{- end }}
  {{- if or $ownAllocator $pools.allocator.tokenSecret }}
  - --allocator-token-file=/run/fleetport/allocator.token
  {{- end }}
  {{- if and $ownAllocator $root.Values.tls.grpc }}
  - --allocator-ca-file=/run/fleetport/ca.crt
  {{- else if $pools.allocator.caSecret }}
  - --allocator-ca-file=/run/fleetport/allocator-ca.crt
  {{- end }}
  {{- end }}
env:
  - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
  - { name: NODE_NAME, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
{{- if $routes.enabled }}
ports:
  - { name: routes-http, containerPort: {{ $routes.httpPort }} }
  - { name: routes-https, containerPort: {{ $routes.httpsPort }} }
{{- end }}
files:
  {{- with $routes.defaultCertificateSecret }}
  - secret:
      name: {{ quote . }}
      items: [{ key: tls.crt, path: default-certificate/tls.crt }, { key: tls.key, path: default-certificate/tls.key }]
  {{- end }}
  {{- if $ownAllocator }}
  - secret:
      name: {{ include "fleetport.tokensSecret" $root | quote }}
      items: [{ key: router.token, path: allocator.token }]
  {{- else if $pools.allocator.tokenSecret }}
  - secret:
      name: {{ quote $pools.allocator.tokenSecret }}
      items: [{ key: token, path: allocator.token }]
  {{- end }}
  {{- with $pools.allocator.caSecret }}
  - secret:
      name: {{ quote . }}
      items: [{ key: ca.crt, path: allocator-ca.crt }]
  {{- end }}
{{- end -}}

{{/* The capabilities that a container needs, as a JSON list. Only the router ever needs any. */}}
{{- define "fleetport.capabilities" -}}
{{- $root := first . }}{{ $c := last . }}
{{- $needed := list -}}
{{- if $c.router -}}
  {{- if and (include "fleetport.routerAllocator" $root) (ne $c.values.pools.udpMode "off") -}}
    {{- $needed = append $needed "NET_ADMIN" -}}
  {{- end -}}
  {{- if and $c.values.routes.enabled (lt (min $c.values.routes.httpPort $c.values.routes.httpsPort) 1024) -}}
    {{- $needed = append $needed "NET_BIND_SERVICE" -}}
  {{- end -}}
{{- end -}}
{{- toJson $needed -}}
{{- end -}}

{{- define "fleetport.image" -}}
{{- $root := first . }}{{ $c := last . }}
{{- $own := $c.values.image | default dict -}}
{{- $own.repository | default (printf "%s/%s" $root.Values.image.prefix $c.name) -}}
{{- with $own.digest }}@{{ . }}{{ else }}:{{ coalesce $own.tag $root.Values.image.tag $root.Chart.AppVersion }}{{ end -}}
{{- end -}}

{{/* Kubernetes gives added capabilities to root alone. Takes the list of them. */}}
{{- define "fleetport.securityContext" -}}
runAsNonRoot: {{ empty . }}
runAsUser: {{ empty . | ternary 1000 0 }}
runAsGroup: 1000
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
  {{- with . }}
  add: {{ toJson . }}
  {{- end }}
{{- end -}}
