# promtool test rules deploy/alerts/tests/*.yaml
rule_files: [../fleetport.yaml]
evaluation_interval: 1m

tests:
  - name: a pool is nearly full only over all its items, and replicas count once
    interval: 1m
    input_series:
      - {
          series: 'fleetport_pool_slots{job="a",instance="1",namespace="games",pool="full",item="x",protocol="TCP",state="free"}',
          values: 10+0x15,
        }
      - {
          series: 'fleetport_pool_slots{job="a",instance="2",namespace="games",pool="full",item="x",protocol="TCP",state="free"}',
          values: 10+0x15,
        }
      - {
          series: 'fleetport_pool_capacity_slots{job="a",instance="1",namespace="games",pool="full",item="x",protocol="TCP"}',
          values: 100+0x15,
        }
      - {
          series: 'fleetport_pool_slots{job="a",instance="1",namespace="games",pool="roomy",item="x",protocol="TCP",state="free"}',
          values: 0+0x15,
        }
      - {
          series: 'fleetport_pool_slots{job="a",instance="1",namespace="games",pool="roomy",item="y",protocol="TCP",state="free"}',
          values: 21+0x15,
        }
      - {
          series: 'fleetport_pool_capacity_slots{job="a",instance="1",namespace="games",pool="roomy",item="x",protocol="TCP"}',
          values: 100+0x15,
        }
      - {
          series: 'fleetport_pool_capacity_slots{job="a",instance="1",namespace="games",pool="roomy",item="y",protocol="TCP"}',
          values: 100+0x15,
        }
    alert_rule_test:
      - { alertname: FleetportPoolNearlyFull, eval_time: 9m, exp_alerts: [] }
      - alertname: FleetportPoolNearlyFull
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, job: a, namespace: games, pool: full, protocol: TCP }
            exp_annotations:
              summary: Pool games/full is 90% full for TCP.
              description: Add an item or widen a range before allocations fail. "fleetport get pools" shows the use.

  - name: one binding that keeps waiting is stuck, and a busy pool is not
    interval: 1m
    input_series:
      - {
          series: 'fleetport_pool_oldest_waiting_binding_timestamp_seconds{job="a",namespace="games",pool="stuck"}',
          values: 1000+0x15,
        }
      - {
          series: 'fleetport_pool_oldest_waiting_binding_timestamp_seconds{job="a",namespace="games",pool="busy"}',
          values: 1000+60x15,
        }
    alert_rule_test:
      - { alertname: FleetportBindingStuck, eval_time: 9m, exp_alerts: [] }
      - alertname: FleetportBindingStuck
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, job: a, namespace: games, pool: stuck }
            exp_annotations:
              summary: A binding of pool games/stuck has waited ten minutes for its load balancer.
              description: '"fleetport get bindings" shows which, and what the load balancer said.'

  - name: a webhook that is not called, and a malformed policy
    interval: 1m
    input_series:
      - { series: 'fleetport_policy_webhook_working{job="d"}', values: 1+0x2 0+0x3 1+0x4 }
      - {
          series: 'fleetport_policy_malformed{job="d",policy_kind="ClusterPropagationPolicy",policy="all"}',
          values: 0+0x2 1+0x8,
        }
    alert_rule_test:
      - alertname: FleetportHoldWebhookNotWorking
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, job: d }
            exp_annotations:
              summary: Karmada's API server does not reach policy-detector's webhook.
              description: If the webhook is unregistered, held edits are released at Karmada's next write. "fleetport check" says why it fails.
      - { alertname: FleetportHoldWebhookNotWorking, eval_time: 8m, exp_alerts: [] }
      - { alertname: FleetportPolicyMalformed, eval_time: 5m, exp_alerts: [] }
      - alertname: FleetportPolicyMalformed
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: warning, job: d, policy_kind: ClusterPropagationPolicy, policy: all }
            exp_annotations:
              summary: ClusterPropagationPolicy all is malformed.
              description: '"fleetport get policies" names the field.'

  - name: a halted rollout and a failed join
    interval: 1m
    input_series:
      - {
          series: 'fleetport_policy_rollout_state{job="d",policy_kind="PropagationPolicy",policy_namespace="shop",policy="web",state="halted"}',
          values: 1+0x10,
        }
      - {
          series: 'fleetport_policy_rollout_state{job="d",policy_kind="PropagationPolicy",policy_namespace="shop",policy="db",state="running"}',
          values: 1+0x10,
        }
      - {
          series: 'fleetport_federation_join_state{job="f",instance="s:1",state="retrying"}',
          values: 1+0x4 0+0x6,
        }
      - {
          series: 'fleetport_federation_join_state{job="f",instance="s:1",state="failed"}',
          values: 0+0x4 1+0x6,
        }
      - {
          series: 'fleetport_policy_rollout_drift{job="d",policy_kind="PropagationPolicy",policy_namespace="shop",policy="cart"}',
          values: 1+0x10,
        }
    alert_rule_test:
      - alertname: FleetportRolloutUndone
        eval_time: 5m
        exp_alerts:
          - exp_labels:
              {
                severity: warning,
                job: d,
                policy_kind: PropagationPolicy,
                policy_namespace: shop,
                policy: cart,
              }
            exp_annotations:
              summary: PropagationPolicy cart has a revision that its resources were taken back from.
              description: '"fleetport rollout status" says why. Commit a fix, or revert the policy.'
      - alertname: FleetportRolloutHalted
        eval_time: 5m
        exp_alerts:
          - exp_labels:
              {
                severity: warning,
                job: d,
                policy_kind: PropagationPolicy,
                policy_namespace: shop,
                policy: web,
              }
            exp_annotations:
              summary: The rollout of PropagationPolicy web has halted.
              description: '"fleetport status" says why. Commit a fix, or resume or undo it with "fleetport rollout".'
      - { alertname: FleetportJoinFailed, eval_time: 9m, exp_alerts: [] }
      - alertname: FleetportJoinFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, job: f, instance: 's:1' }
            exp_annotations:
              summary: Store s:1 has failed to join the NeuVector federation, or was kicked.
              description: '"fleetport join" has the cause, and says whether another join is planned.'

  - name: a controller that is down fires once, and a single source fires alone
    interval: 1m
    input_series:
      - { series: 'fleetport_neuvector_up{instance="down"}', values: 0+0x15 }
      - { series: 'fleetport_neuvector_source_up{instance="down",source="host"}', values: 0+0x15 }
      - { series: 'fleetport_neuvector_up{instance="part"}', values: 1+0x15 }
      - { series: 'fleetport_neuvector_source_up{instance="part",source="host"}', values: 1+0x15 }
      - { series: 'fleetport_neuvector_source_up{instance="part",source="enforcer"}', values: 0+0x15 }
    alert_rule_test:
      - { alertname: FleetportNeuVectorDown, eval_time: 4m, exp_alerts: [] }
      - alertname: FleetportNeuVectorDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, instance: down }
            exp_annotations:
              summary: Store down gets no metrics from its NeuVector controller.
              description: Its log says whether the controller is unreachable or refuses the credentials.
      - { alertname: FleetportNeuVectorSourceDown, eval_time: 14m, exp_alerts: [] }
      - alertname: FleetportNeuVectorSourceDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, instance: part, source: enforcer }
            exp_annotations:
              summary: part cannot read all of the NeuVector source enforcer.
              description: Its log has the cause.

  - name: a target is down even while its reason changes, and until it is back
    interval: 1m
    input_series:
      - {
          series: 'fleetport_gateway_target_error{job="node",instance="n:9100",reason="TIMEOUT"}',
          values: 1+0x2 stale,
        }
      - {
          series: 'fleetport_gateway_target_error{job="node",instance="n:9100",reason="UNREACHABLE"}',
          values: _x3 1+0x3 stale,
        }
    alert_rule_test:
      - { alertname: FleetportTargetDown, eval_time: 4m, exp_alerts: [] }
      - alertname: FleetportTargetDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, job: node, instance: 'n:9100' }
            exp_annotations:
              summary: The gateway cannot read node at n:9100.
              description: '"fleetport get targets" has the cause.'
      - { alertname: FleetportTargetDown, eval_time: 7m, exp_alerts: [] }

  - name: the gateway refuses its file, and later goes away
    interval: 1m
    input_series:
      - {
          series: 'fleetport_gateway_config_last_reload_successful{job="metrics-gateway"}',
          values: 1 0+0x11 stale,
        }
      - { series: 'fleetport_gateway_reads_total{job="metrics-gateway",result="up"}', values: 1+1x12 stale }
    alert_rule_test:
      - { alertname: FleetportGatewayConfigRefused, eval_time: 10m, exp_alerts: [] }
      - alertname: FleetportGatewayConfigRefused
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, job: metrics-gateway }
            exp_annotations:
              summary: The gateway refuses its config file, and would not start again with it.
              description: Its log has the line and the cause.
      - { alertname: FleetportGatewayAbsent, eval_time: 17m, exp_alerts: [] }
      - alertname: FleetportGatewayAbsent
        eval_time: 18m
        exp_alerts:
          - exp_labels: { severity: critical, job: metrics-gateway }
            exp_annotations:
              summary: Prometheus gets nothing from a gateway, so no alert about its targets can fire.
              description: Check the gateway, and the job that scrapes it.
