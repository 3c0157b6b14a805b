{{- range $c := include "fleetport.components" . | fromJsonArray }}
{{- with $c.values.expectedStores }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $c.fullname }}-stores
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- toYaml $c.labels | nindent 4 }}
data:
  expected-stores: {{ join "\n" . | quote }}
{{- end }}
{{- end }}
