{{- /* What the router's tenants need: its IngressClass, their roles for Routes, and the policy on hosts. */ -}}
{{- range $c := include "fleetport.components" . | fromJsonArray }}
{{- if and $c.router $c.values.routes.enabled }}
{{- $routes := $c.values.routes }}
{{- if $routes.ingressClass.create }}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: {{ $routes.ingressClass.name | default (include "fleetport.fullname" $) | quote }}
  labels: {{- toYaml $c.labels | nindent 4 }}
  annotations:
    ingressclass.kubernetes.io/is-default-class: {{ quote $routes.ingressClass.default }}
spec:
  controller: fleetport.io/router
{{- end }}
{{- if not ($.Capabilities.APIVersions.Has "config.openshift.io/v1") }}
{{- range $object := include "fleetport.objectsIn" (list $ "files/kubernetes/router/rbac-tenants.yaml") | fromJsonArray }}
{{- if eq $object.kind "ClusterRole" | ternary $routes.tenantRoles $routes.hostPolicy }}
{{- $name := print $c.fullname (trimPrefix "fleetport-router" $object.metadata.name) }}
{{- if dig "spec" "policyName" "" $object }}{{ $_ := set $object.spec "policyName" $name }}{{ end }}
---
{{ mergeOverwrite $object (dict "metadata" (dict "name" $name "labels" $c.labels)) | toYaml }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
