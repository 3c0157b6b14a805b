# Where one resource goes. policy-detector writes it, and a scheduler fills in spec.clusters and the status.
# For an API server without Karmada. Where Karmada is installed, keep its own definitions.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourcebindings.work.karmada.io
spec:
  group: work.karmada.io
  scope: Namespaced
  names:
    kind: ResourceBinding
    plural: resourcebindings
    singular: resourcebinding
    shortNames: [rb]
    categories: [karmada-io]
  versions:
    - name: v1alpha2
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Placement, type: string, jsonPath: .spec.placement.clusterAffinity.clusterNames }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [resource]
              # Schedulers and other controllers keep fields of their own here.
              x-kubernetes-preserve-unknown-fields: true
              properties:
                resource:
                  type: object
                  required: [apiVersion, kind, name]
                  properties:
                    apiVersion: { type: string }
                    kind: { type: string }
                    namespace: { type: string }
                    name: { type: string }
                    uid: { type: string }
                    resourceVersion: { type: string }
                replicas: { type: integer, format: int32 }
                replicaRequirements: { type: object, x-kubernetes-preserve-unknown-fields: true }
                clusters: &clusters
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: { type: string }
                      replicas: { type: integer, format: int32 }
                requiredBy:
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      namespace: { type: string }
                      name: { type: string }
                      clusters: *clusters
                schedulerName: { type: string }
                placement: { type: object, x-kubernetes-preserve-unknown-fields: true }
                failover: { type: object, x-kubernetes-preserve-unknown-fields: true }
                suspension: { type: object, x-kubernetes-preserve-unknown-fields: true }
                schedulePriority: { type: object, x-kubernetes-preserve-unknown-fields: true }
                propagateDeps: { type: boolean }
                preserveResourcesOnDeletion: { type: boolean }
                conflictResolution: { type: string, enum: [Abort, Overwrite], default: Abort }
            status: { type: object, x-kubernetes-preserve-unknown-fields: true }
