# Selects resources and says where they go. policy-detector checks the fields that this schema leaves open.
# For an API server without Karmada. Where Karmada is installed, keep its own definitions.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterpropagationpolicies.policy.karmada.io
spec:
  group: policy.karmada.io
  scope: Cluster
  names:
    kind: ClusterPropagationPolicy
    plural: clusterpropagationpolicies
    singular: clusterpropagationpolicy
    shortNames: [cpp]
    categories: [karmada-io]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - { name: Strategy, type: string, jsonPath: .metadata.labels.effect-strategy }
        - { name: Priority, type: integer, jsonPath: .spec.priority }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [resourceSelectors]
              properties:
                resourceSelectors:
                  type: array
                  minItems: 1
                  items:
                    type: object
                    required: [apiVersion, kind]
                    properties:
                      apiVersion: { type: string }
                      kind: { type: string }
                      namespace: { type: string }
                      name: { type: string }
                      labelSelector: { type: object, x-kubernetes-preserve-unknown-fields: true }
                priority: { type: integer, format: int32, default: 0 }
                preemption: { type: string, enum: [Always, Never], default: Never }
                activationPreference: { type: string, enum: [Lazy] }
                schedulerName: { type: string, default: default-scheduler }
                association: { type: boolean }
                dependentOverrides: { type: array, items: { type: string } }
                placement: { type: object, x-kubernetes-preserve-unknown-fields: true }
                failover: { type: object, x-kubernetes-preserve-unknown-fields: true }
                suspension: { type: object, x-kubernetes-preserve-unknown-fields: true }
                schedulePriority: { type: object, x-kubernetes-preserve-unknown-fields: true }
                propagateDeps: { type: boolean }
                preserveResourcesOnDeletion: { type: boolean }
                conflictResolution: { type: string, enum: [Abort, Overwrite], default: Abort }
