{{- /* Helm reaches only the host cluster, so Jobs carry the webhook's configuration to Karmada's API server. */ -}}
{{- range $c := include "fleetport.components" . | fromJsonArray }}
{{- if $c.karmada }}
{{- $karmada := $c.values.karmada }}
{{- $labels := merge (dict "app.kubernetes.io/component" "karmada-registration") $c.labels }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $c.fullname }}-karmada
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
data:
  webhooks.yaml: |
    {{- include "fleetport.webhookConfigurations" (list $ $c) | trim | nindent 4 }}
  # With cert-manager the authority does not exist yet, so kubectl fills it in from the mounted ca.crt.
  kustomization.yaml: |
    resources: [webhooks.yaml]
    secretGenerator:
      - name: authority
        files: [ca.crt]
        options:
          annotations: { config.kubernetes.io/local-config: 'true' }
    replacements:
      - source: { kind: Secret, name: authority, fieldPath: 'data.[ca.crt]' }
        targets:
          - select: { group: admissionregistration.k8s.io }
            fieldPaths: [webhooks.*.clientConfig.caBundle]
            options: { create: true }
{{- if $karmada.registration.enabled }}
{{- $register := dict "name" "register" "hook" "post-install,post-upgrade,post-rollback" "args" (list "apply" "--server-side" "--force-conflicts") }}
{{- $remove := dict "name" "remove" "hook" "pre-delete" "args" (list "delete" "--ignore-not-found") }}
{{- range list $register $remove }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $c.fullname }}-{{ .name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
  annotations:
    helm.sh/hook: {{ .hook }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 4
  template:
    metadata:
      labels: {{- toYaml $labels | nindent 8 }}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with pick $c.values "nodeSelector" "tolerations" }}{{ toYaml . | nindent 6 }}{{ end }}
      securityContext:
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: kubectl
          image: {{ quote $karmada.registration.image }}
          args: {{- concat .args (list "--kubeconfig=/run/fleetport/kubeconfig" "--kustomize=/run/fleetport") | toYaml | nindent 12 }}
          resources:
            requests: { cpu: 50m, memory: 64Mi }
            limits: { memory: 256Mi }
          securityContext: {{- include "fleetport.securityContext" list | nindent 12 }}
          volumeMounts:
            - { name: files, mountPath: /run/fleetport, readOnly: true }
      volumes:
        - name: files
          projected:
            defaultMode: 288 # 0440
            sources:
              - configMap: { name: {{ $c.fullname }}-karmada }
              - secret:
                  name: {{ $c.tlsSecret }}
                  items: [{ key: ca.crt, path: ca.crt }]
              - secret:
                  name: {{ $karmada.registration.kubeconfigSecret | default $karmada.kubeconfigSecret | quote }}
                  items: [{ key: {{ quote $karmada.kubeconfigKey }}, path: kubeconfig }]
{{- end }}
{{- end }}
{{- end }}
{{- end }}
