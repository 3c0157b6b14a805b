{{- /* What the schema cannot say, or cannot say clearly. */ -}}
{{- $components := include "fleetport.components" . | fromJsonArray -}}
{{- if not $components -}}
  {{- fail "Nothing is enabled. Set enabled: true on a service or on the router." -}}
{{- end -}}
{{- if and .Values.database.url .Values.database.existingSecret -}}
  {{- fail "database.url and database.existingSecret are both set. Give one of them." -}}
{{- end -}}
{{- if and .Values.auth.clients .Values.auth.existingSecret -}}
  {{- fail "auth.clients has no effect with auth.existingSecret. Put the clients' tokens in that Secret." -}}
{{- end -}}
{{- range $components -}}
  {{- if and .sqlite (gt (int .values.replicas) 1) -}}
    {{- fail (printf "%s.replicas is %d, but SQLite allows one replica. Use PostgreSQL: set database.existingSecret or database.url." .key (int .values.replicas)) -}}
  {{- end -}}
  {{- if and .inCluster .karmada -}}
    {{- fail "policyDetector.inCluster and policyDetector.karmada.kubeconfigSecret are both set. Give one of them." -}}
  {{- end -}}
  {{- if and (eq (.values.mode | default "") "standalone") (not .inCluster) (not .karmada) -}}
    {{- fail "policyDetector.mode is standalone, which needs a cluster. Set policyDetector.inCluster or policyDetector.karmada.kubeconfigSecret." -}}
  {{- end -}}
  {{- if and .values.allowApply (not .inCluster) -}}
    {{- fail "policyDetector.allowApply has no effect without policyDetector.inCluster. For Karmada's API server, apply deploy/kubernetes/policy-detector/rbac-apply.yaml there." -}}
  {{- end -}}
  {{- if and .router (not .inCluster) (not (include "fleetport.routerAllocator" $)) -}}
    {{- fail "The router has nothing to serve. Enable router.routes, or router.pools with portAllocator or router.pools.allocator.address." -}}
  {{- end -}}
{{- end -}}
