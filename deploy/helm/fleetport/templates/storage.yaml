{{- range $c := include "fleetport.components" . | fromJsonArray }}
{{- if and $c.sqlite (not $c.values.persistence.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $c.fullname }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- toYaml $c.labels | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- if hasKey $c.values.persistence "storageClass" }}
  storageClassName: {{ quote $c.values.persistence.storageClass }}
  {{- end }}
  resources:
    requests: { storage: {{ $c.values.persistence.size }} }
{{- end }}
{{- end }}
{{- with .Values.database.url }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "fleetport.fullname" $ }}-database
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "fleetport.labels" $ | nindent 4 }}
data:
  url: {{ b64enc . }}
{{- end }}
