{{- if .Values.networkPolicy.enabled }}
{{- range $c := include "fleetport.components" . | fromJsonArray }}
{{- $routerCalls := and (eq $c.name "port-allocator") $.Values.router.enabled $.Values.router.pools.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $c.fullname }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- toYaml $c.labels | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- toYaml $c.selector | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: {{ $c.grpcPort }} }]
      {{- if and $routerCalls $.Values.router.hostNetwork }}
      # From anywhere: the router calls from its node's address, which no selector matches.
      {{- else }}
      from:
        - podSelector:
            matchLabels: {{- omit $c.selector "app.kubernetes.io/component" | toYaml | nindent 14 }}
            matchExpressions:
              - { key: app.kubernetes.io/component, operator: In, values: [metrics-gateway{{ if $routerCalls }}, router{{ end }}] }
        {{- with $.Values.networkPolicy.clients }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- end }}
    {{- with concat $.Values.networkPolicy.clients $.Values.networkPolicy.scrapers }}
    - ports: [{ port: {{ $c.httpPort }} }]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- if $c.webhook }}
    # From anywhere: no selector matches an API server.
    - ports: [{ port: 9443 }]
    {{- end }}
    {{- if $c.router }}
    # Routes and pools may have any port but the two above.
    - ports:
        - { port: 1, endPort: {{ sub $c.grpcPort 1 }} }
        - { port: {{ add1 $c.grpcPort }}, endPort: {{ sub $c.httpPort 1 }} }
        - { port: {{ add1 $c.httpPort }}, endPort: 65535 }
        - { protocol: UDP }
    {{- end }}
{{- end }}
{{- end }}
