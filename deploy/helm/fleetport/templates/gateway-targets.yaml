{{- $components := include "fleetport.components" . | fromJsonArray }}
{{- range $c := $components }}
{{- if eq $c.name "metrics-gateway" }}
{{- $targets := list }}
{{- range $components }}
  {{- /* A gateway always reports itself, as metrics-gateway. Several also read each other, as another job. */}}
  {{- $self := eq .name "metrics-gateway" }}
  {{- if or (not $self) (gt (int .values.replicas) 1) }}
    {{- $scheme := ternary "grpcs" "grpc" $.Values.tls.grpc }}
    {{- $url := printf "dns+%s://%s-replicas.%s.svc:%d" $scheme .fullname $.Release.Namespace (int .grpcPort) }}
    {{- $target := dict "name" (ternary "metrics-gateway-replicas" .name $self) "url" $url "bearer_token_file" "gateway.token" }}
    {{- if $self }}{{ $_ := set $target "own_metrics_only" true }}{{ end }}
    {{- if $.Values.tls.grpc }}{{ $_ := set $target "tls_config" (dict "ca_file" "ca.crt") }}{{ end }}
    {{- $targets = append $targets $target }}
  {{- end }}
{{- end }}
{{- $config := dict "targets" (concat $targets $c.values.targets | default list) }}
{{- range $c.values.scrapeConfigs }}
  {{- if and .kubernetes_sd_configs (not $c.inCluster) }}
    {{- fail (printf "The job %s in metricsGateway.scrapeConfigs has kubernetes_sd_configs. Set metricsGateway.inCluster." .job_name) }}
  {{- end }}
  {{- $_ := set $config "scrape_configs" $c.values.scrapeConfigs }}
{{- end }}
# A Secret, because the user's own targets may hold passwords.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $c.fullname }}-targets
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- toYaml $c.labels | nindent 4 }}
stringData:
  targets.yaml: |
    {{- $config | toYaml | nindent 4 }}
{{- end }}
{{- end }}
