# For --mode companion. Add the caBundle of --webhook-cert. Karmada's API server cannot reach
# a Service of the host cluster by name, so there replace "service" with a "url".
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: { name: fleetport-policy-detector }
webhooks:
  - name: policies.fleetport.io
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    # Letting a labelled edit through unchanged would move the whole fleet. Policies without the label never wait for us.
    failurePolicy: Fail
    objectSelector:
      matchExpressions:
        - { key: effect-strategy, operator: Exists }
    clientConfig:
      service: { namespace: karmada-system, name: fleetport-policy-detector, path: /mutate-policies }
    rules:
      - apiGroups: [policy.karmada.io]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [propagationpolicies, clusterpropagationpolicies]
