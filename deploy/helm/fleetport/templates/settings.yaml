{{- range $c := include "fleetport.components" . | fromJsonArray }}
{{- with $c.values.settings }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $c.fullname }}-settings
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- toYaml $c.labels | nindent 4 }}
data:
  {{- range $name, $value := . }}
  {{- /* A large number would otherwise be printed as 2e+06. */}}
  {{ quote $name }}: {{ kindIs "string" $value | ternary $value (toJson $value) | toJson }}
  {{- end }}
{{- end }}
{{- end }}
