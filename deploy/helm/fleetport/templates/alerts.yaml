{{- if .Values.monitoring.alerts.enabled }}
{{- $groups := list }}
{{- range include "fleetport.objectsIn" (list . "files/alerts/*.yaml") | fromJsonArray }}
  {{- range .groups }}
    {{- /* Without a gateway, its absence is no fault. */}}
    {{- if or $.Values.metricsGateway.enabled (ne .name "fleetport-metrics-gateway") }}{{ $groups = append $groups . }}{{ end }}
  {{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "fleetport.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "fleetport.labels" . | fromYaml) .Values.monitoring.alerts.labels | toYaml | nindent 4 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
