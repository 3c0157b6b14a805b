# Apart from the others, since a week of evaluations a minute apart would be slow.
rule_files: [../fleetport.yaml]
evaluation_interval: 30m

tests:
  - name: a change is held for a week across a restart, and one that was released is not
    interval: 10m
    input_series:
      - {
          series: 'fleetport_policy_resources{job="d",policy_kind="ClusterPropagationPolicy",policy="global",state="held"}',
          values: 4+0x500 stale 4+0x510,
        }
      - {
          series: 'fleetport_policy_resources{job="d",policy_kind="ClusterPropagationPolicy",policy="other",state="held"}',
          values: 4+0x500 0+0x5 4+0x505,
        }
    alert_rule_test:
      - { alertname: FleetportChangeHeldTooLong, eval_time: 167h, exp_alerts: [] }
      - alertname: FleetportChangeHeldTooLong
        eval_time: 168h
        exp_alerts:
          - exp_labels: { severity: warning, job: d, policy_kind: ClusterPropagationPolicy, policy: global }
            exp_annotations:
              summary: ClusterPropagationPolicy global has held a change back for a week, now from 4 resources.
              description: Preview it with "fleetport reconcile --dry-run", then release it or revert the policy.
