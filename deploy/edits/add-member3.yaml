# The policy of deploy/examples/global-policy.yaml, with member3 added.
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata:
  name: global
  labels:
    effect-strategy: incremental
spec:
  resourceSelectors:
    - { apiVersion: apps/v1, kind: Deployment }
    - { apiVersion: v1, kind: Service }
    - { apiVersion: v1, kind: ConfigMap }
    - { apiVersion: v1, kind: Secret }
  propagateDeps: true
  placement:
    clusterAffinity:
      clusterNames: [member1, member2, member3]
