{{- /* The rules are those of the plain manifests, which the services are tested under. */ -}}
{{- range $c := include "fleetport.components" . | fromJsonArray }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $c.fullname }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- toYaml $c.labels | nindent 4 }}
  {{- with $c.values.serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: {{ $c.inCluster }}
{{- if $c.inCluster }}
{{- $files := list "rbac" }}
{{- if eq ($c.values.mode | default "") "standalone" }}{{ $files = append $files "rbac-standalone" }}{{ end }}
{{- if dig "routes" "readAllSecrets" false $c.values }}{{ $files = append $files "rbac-secrets" }}{{ end }}
{{- if $c.values.allowApply }}{{ $files = append $files "rbac-apply" }}{{ end }}
{{- range include "fleetport.objectsIn" (list $ (printf "files/kubernetes/%s/{%s}.yaml" $c.name (join "," $files))) | fromJsonArray }}
{{- if has .kind (list "ClusterRole" "Role") }}
{{- $name := print $c.fullname (trimPrefix (printf "fleetport-%s" $c.name) .metadata.name) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata:
  name: {{ $name }}
  {{- if eq .kind "Role" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels: {{- toYaml $c.labels | nindent 4 }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  name: {{ $name }}
  {{- if eq .kind "Role" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels: {{- toYaml $c.labels | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $c.fullname }}, namespace: {{ $.Release.Namespace | quote }} }
{{- end }}
{{- end }}
{{- end }}
{{- end }}
