{{- range $c := include "fleetport.components" . | fromJsonArray }}
{{- if and $c.webhook $c.inCluster }}
{{ include "fleetport.webhookConfigurations" (list $ $c) }}
{{- end }}
{{- end }}
