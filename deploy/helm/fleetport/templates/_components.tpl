{{/* What every name begins with. It leaves room for the longest suffix within 63 characters. */}}
{{- define "fleetport.fullname" -}}
{{- $name := contains "fleetport" .Release.Name | ternary .Release.Name (printf "%s-fleetport" .Release.Name) | replace "." "-" -}}
{{- if gt (len $name) 35 -}}
{{- printf "%s-%s" (trunc 28 $name | trimSuffix "-") (sha256sum .Release.Name | trunc 6) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end -}}

{{- define "fleetport.labels" -}}
app.kubernetes.io/name: fleetport
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "fleetport.tokensSecret" -}}
{{- .Values.auth.existingSecret | default (printf "%s-tokens" (include "fleetport.fullname" .)) -}}
{{- end -}}

{{/* The key of the gateway's token. It has its own, so that other readers cannot use up its streams. */}}
{{- define "fleetport.gatewayTokenKey" -}}
{{- empty .Values.auth.existingSecret | ternary "gateway.token" "reader.token" -}}
{{- end -}}

{{/* The secret from which the webhooks' tokens are derived. A new one is noted in .Values, so that every template gets the same. */}}
{{- define "fleetport.webhookSeed" -}}
{{- if not .Values.madeWebhookToken -}}
  {{- $stored := (lookup "v1" "Secret" .Release.Namespace (printf "%s-webhook-token" (include "fleetport.fullname" .))).data | default dict -}}
  {{- $_ := set .Values "madeWebhookToken" (coalesce .Values.auth.webhookToken (get $stored "seed" | b64dec) (randAlphaNum 48 | lower)) -}}
{{- end -}}
{{- .Values.madeWebhookToken -}}
{{- end -}}

{{/* The secret in one component's webhook paths, which does not reveal another's. Takes (list ROOT COMPONENT). */}}
{{- define "fleetport.webhookToken" -}}
{{- printf "%s %s" (last .).name (include "fleetport.webhookSeed" (first .)) | sha256sum | trunc 48 -}}
{{- end -}}

{{/*
The Secret with the key of the gateway's stored credentials, if there is one. On SQLite the gateway keeps a key on its
volume. With auth.existingSecret the chart may be rendered without a cluster, where a made key would change every time.
*/}}
{{- define "fleetport.credentialsKeySecret" -}}
{{- if .Values.metricsGateway.credentialsKeySecret -}}
{{- .Values.metricsGateway.credentialsKeySecret -}}
{{- else if and (or .Values.database.url .Values.database.existingSecret) (not .Values.auth.existingSecret) -}}
{{- printf "%s-credentials-key" (include "fleetport.fullname" .) -}}
{{- end -}}
{{- end -}}

{{/* The enabled services and the router, as a JSON list, each with what the other templates need to know of it. */}}
{{- define "fleetport.components" -}}
{{- $components := list -}}
{{- $postgres := not (empty (or .Values.database.url .Values.database.existingSecret)) -}}
{{- range $index, $key := list "federationJoin" "portAllocator" "policyDetector" "metricsGateway" "router" -}}
  {{- $values := get $.Values $key -}}
  {{- if $values.enabled -}}
    {{- $name := kebabcase $key -}}
    {{- $fullname := printf "%s-%s" (include "fleetport.fullname" $) $name -}}
    {{- $router := eq $name "router" -}}
    {{- $karmada := not (empty (dig "karmada" "kubeconfigSecret" "" $values)) -}}
    {{- $inCluster := or $values.inCluster (dig "routes" "enabled" false $values) -}}
    {{- $webhook := and (not $router) (ne $name "metrics-gateway") (or $inCluster $karmada) (dig "webhooks" true $values) -}}
    {{- $tlsSecret := printf "%s-%s" $fullname (ternary "cert" "tls" $.Values.tls.certManager.enabled) -}}
    {{- $selector := dict "app.kubernetes.io/name" "fleetport" "app.kubernetes.io/instance" $.Release.Name "app.kubernetes.io/component" $name -}}
    {{- $components = append $components (dict
      "name" $name
      "key" $key
      "fullname" $fullname
      "values" $values
      "selector" $selector
      "labels" (merge (include "fleetport.labels" $ | fromYaml) $selector)
      "grpcPort" (add 7401 $index)
      "httpPort" (add 7411 $index)
      "router" $router
      "sqlite" (and (not $router) (not $postgres))
      "postgres" (and (not $router) $postgres)
      "inCluster" $inCluster
      "karmada" $karmada
      "webhook" $webhook
      "webhookService" (print $fullname (ternary "-webhook" "" (eq $name "policy-detector")))
      "httpAuth" (or $.Values.auth.http $values.hostNetwork)
      "tlsSecret" (and (or (and $webhook $inCluster) $.Values.tls.grpc $.Values.tls.http) $tlsSecret)
    ) -}}
  {{- end -}}
{{- end -}}
{{- toJson $components -}}
{{- end -}}

{{/* The address of the allocator that the router follows, if it serves pools. */}}
{{- define "fleetport.routerAllocator" -}}
{{- $pools := .Values.router.pools -}}
{{- if and $pools.enabled $pools.allocator.address -}}
{{- $pools.allocator.address -}}
{{- else if and $pools.enabled .Values.portAllocator.enabled -}}
{{- printf "%s-port-allocator.%s.svc:7402" (include "fleetport.fullname" .) .Release.Namespace -}}
{{- end -}}
{{- end -}}

{{/* The objects in the files that match a pattern, as a JSON list. Takes (list ROOT PATTERN). */}}
{{- define "fleetport.objectsIn" -}}
{{- $objects := list -}}
{{- range $path, $bytes := (first .).Files.Glob (last .) -}}
  {{- range regexSplit "(?m)^---\\s*$" (toString $bytes) -1 -}}
    {{- $object := fromYaml . -}}
    {{- if $object.Error }}{{ fail (printf "%s: %s" $path $object.Error) }}{{ end -}}
    {{- if $object }}{{ $objects = append $objects $object }}{{ end -}}
  {{- end -}}
{{- else -}}
  {{- fail (printf "The chart lacks %s. Run: npm run generate" (last .)) -}}
{{- end -}}
{{- toJson $objects -}}
{{- end -}}
