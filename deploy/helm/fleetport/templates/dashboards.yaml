{{- $dashboards := .Values.monitoring.dashboards }}
{{- if $dashboards.enabled }}
{{- /* A dashboard that is named after a service comes with it. The others come with the gateway. */}}
{{- $owners := dict "federation-join" "federationJoin" "port-allocator" "portAllocator" "policy-detector" "policyDetector" "router" "router" }}
{{- range $path, $json := .Files.Glob "files/dashboards/*.json" }}
{{- $name := base $path | trimSuffix ".json" }}
{{- if (get $.Values (get $owners $name | default "metricsGateway")).enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "fleetport.fullname" $ }}-dashboard-{{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (include "fleetport.labels" $ | fromYaml) $dashboards.labels | toYaml | nindent 4 }}
  {{- with $dashboards.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  fleetport-{{ $name }}.json: {{ toString $json | toJson }}
{{- end }}
{{- end }}
{{- end }}
