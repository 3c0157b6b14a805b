# Two clusters in one job, with the same names. Cluster a is healthy, and cluster b has two replicas.
rule_files: [../fleetport.yaml]
evaluation_interval: 1m

tests:
  - name: pools
    interval: 1m
    input_series:
      - {
          series: 'fleetport_pool_slots{cluster="a",instance="1",namespace="g",pool="p",item="x",protocol="TCP",state="free"}',
          values: 90+0x20,
        }
      - {
          series: 'fleetport_pool_slots{cluster="b",instance="1",namespace="g",pool="p",item="x",protocol="TCP",state="free"}',
          values: 5+0x20,
        }
      - {
          series: 'fleetport_pool_slots{cluster="b",instance="2",namespace="g",pool="p",item="x",protocol="TCP",state="free"}',
          values: 5+0x20,
        }
      - {
          series: 'fleetport_pool_capacity_slots{cluster="a",instance="1",namespace="g",pool="p",item="x",protocol="TCP"}',
          values: 100+0x20,
        }
      - {
          series: 'fleetport_pool_capacity_slots{cluster="b",instance="1",namespace="g",pool="p",item="x",protocol="TCP"}',
          values: 100+0x20,
        }
      - {
          series: 'fleetport_pool_capacity_slots{cluster="b",instance="2",namespace="g",pool="p",item="x",protocol="TCP"}',
          values: 100+0x20,
        }
      - {
          series: 'fleetport_pool_oldest_waiting_binding_timestamp_seconds{cluster="a",instance="1",namespace="g",pool="p"}',
          values: 1+60x20,
        }
      - {
          series: 'fleetport_pool_oldest_waiting_binding_timestamp_seconds{cluster="b",instance="1",namespace="g",pool="p"}',
          values: 5000+0x20,
        }
      - {
          series: 'fleetport_pool_oldest_waiting_binding_timestamp_seconds{cluster="b",instance="2",namespace="g",pool="p"}',
          values: 5000+0x20,
        }
    alert_rule_test:
      - alertname: FleetportPoolNearlyFull
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, cluster: b, namespace: g, pool: p, protocol: TCP }
            exp_annotations:
              summary: 'Pool g/p is 95% full for TCP.'
              description: 'Add an item or widen a range before allocations fail. "fleetport get pools" shows the use.'
      - alertname: FleetportBindingStuck
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, cluster: b, namespace: g, pool: p }
            exp_annotations:
              summary: 'A binding of pool g/p has waited ten minutes for its load balancer.'
              description: '"fleetport get bindings" shows which, and what the load balancer said.'

  - name: a pool is not ready only if none of its items is
    interval: 1m
    input_series:
      - {
          series: 'fleetport_pool_item_ready{cluster="a",instance="1",namespace="g",pool="p",item="x",protocol="UDP"}',
          values: 0+0x20,
        }
      - {
          series: 'fleetport_pool_item_ready{cluster="b",instance="1",namespace="g",pool="p",item="x",protocol="UDP"}',
          values: 0+0x20,
        }
      - {
          series: 'fleetport_pool_item_ready{cluster="b",instance="2",namespace="g",pool="p",item="x",protocol="UDP"}',
          values: 0+0x20,
        }
      - {
          series: 'fleetport_pool_item_ready{cluster="a",instance="1",namespace="g",pool="p",item="y",protocol="UDP"}',
          values: 1+0x20,
        }
      - {
          series: 'fleetport_pool_item_ready{cluster="b",instance="1",namespace="g",pool="p",item="y",protocol="UDP"}',
          values: 0+0x20,
        }
      - {
          series: 'fleetport_pool_item_ready{cluster="b",instance="2",namespace="g",pool="p",item="y",protocol="UDP"}',
          values: 1 0+0x20,
        }
      - {
          series: 'fleetport_pool_item_ready{cluster="udp-off",pool="p",item="x",protocol="UDP"}',
          values: 0+0x20,
        }
      - {
          series: 'fleetport_pool_item_ready{cluster="udp-off",pool="p",item="x",protocol="TCP"}',
          values: 1+0x20,
        }
      - {
          series: 'fleetport_pool_item_ready{cluster="no-router",namespace="g",pool="p",item="x",protocol="TCP"}',
          values: 0+0x20,
        }
      - {
          series: 'fleetport_pool_item_ready{cluster="a",instance="1",namespace="g",pool="p",item="x",protocol="TCP"}',
          values: 1+0x20,
        }
      - {
          series: 'fleetport_pool_item_ready{cluster="b",instance="1",namespace="g",pool="p",item="x",protocol="TCP"}',
          values: 1+0x20,
        }
      - {
          series: 'fleetport_pool_item_ready{cluster="b",instance="2",namespace="g",pool="p",item="x",protocol="TCP"}',
          values: 1+0x20,
        }
    alert_rule_test:
      - { alertname: FleetportPoolNotReady, eval_time: 1m, exp_alerts: [] }
      - alertname: FleetportPoolNotReady
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, cluster: no-router, namespace: g, pool: p, protocol: TCP }
            exp_annotations:
              summary: 'No item of pool g/p is ready for TCP, so allocations fail.'
              description: '"fleetport get pools" says what each item lacks, such as a router.'
          - exp_labels: { severity: critical, cluster: b, namespace: g, pool: p, protocol: UDP }
            exp_annotations:
              summary: 'No item of pool g/p is ready for UDP, so allocations fail.'
              description: '"fleetport get pools" says what each item lacks, such as a router.'

  - name: quotas
    interval: 1m
    input_series:
      - {
          series: 'fleetport_pool_namespace_slots{cluster="a",instance="1",namespace="g",pool="p",user_namespace="u"}',
          values: 89+0x20,
        }
      - {
          series: 'fleetport_pool_namespace_slots{cluster="b",instance="1",namespace="g",pool="p",user_namespace="u"}',
          values: 90+0x20,
        }
      - {
          series: 'fleetport_pool_namespace_slots{cluster="b",instance="2",namespace="g",pool="p",user_namespace="u"}',
          values: 90+0x20,
        }
      - {
          series: 'fleetport_pool_namespace_quota_slots{cluster="a",instance="1",namespace="g",pool="p",user_namespace="u"}',
          values: 100+0x20,
        }
      - {
          series: 'fleetport_pool_namespace_quota_slots{cluster="b",instance="1",namespace="g",pool="p",user_namespace="u"}',
          values: 100+0x20,
        }
      - {
          series: 'fleetport_pool_namespace_quota_slots{cluster="b",instance="2",namespace="g",pool="p",user_namespace="u"}',
          values: 100+0x20,
        }
      - {
          series: 'fleetport_pool_namespace_slots{cluster="a",instance="1",namespace="g",pool="p",user_namespace="unlimited"}',
          values: 500+0x20,
        }
    alert_rule_test:
      - { alertname: FleetportPoolQuotaNearlyUsed, eval_time: 9m, exp_alerts: [] }
      - alertname: FleetportPoolQuotaNearlyUsed
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, cluster: b, namespace: g, pool: p, user_namespace: u }
            exp_annotations:
              summary: 'Namespace u uses 90% of its quota in pool g/p.'
              description: 'Raise the quota, or release ports. "fleetport status" shows the use by namespace.'

  - name: a router that fails and is then lost, and one that has stopped
    interval: 1m
    input_series:
      - {
          series: 'fleetport_pool_routers{cluster="a",instance="1",router="edge",state="failing"}',
          values: 0+0x20,
        }
      - {
          series: 'fleetport_pool_routers{cluster="b",instance="1",router="edge",state="failing"}',
          values: 1 0+0x19,
        }
      - {
          series: 'fleetport_pool_routers{cluster="b",instance="2",router="edge",state="failing"}',
          values: 1 0+0x19,
        }
      - {
          series: 'fleetport_pool_routers{cluster="a",instance="1",router="edge",state="lost"}',
          values: 0+0x20,
        }
      - {
          series: 'fleetport_pool_routers{cluster="b",instance="1",router="edge",state="lost"}',
          values: 0 1+0x19,
        }
      - {
          series: 'fleetport_pool_routers{cluster="b",instance="2",router="edge",state="lost"}',
          values: 0 1+0x19,
        }
      - {
          series: 'fleetport_pool_routers{cluster="a",instance="1",router="edge",state="stopped"}',
          values: 1+0x20,
        }
      - {
          series: 'fleetport_pool_routers{cluster="b",instance="1",router="edge",state="stopped"}',
          values: 0+0x20,
        }
      - {
          series: 'fleetport_pool_routers{cluster="b",instance="2",router="edge",state="stopped"}',
          values: 0+0x20,
        }
      - { series: 'fleetport_router_allocator_connected{cluster="a",instance="1"}', values: 1+0x20 }
      - { series: 'fleetport_router_allocator_connected{cluster="b",instance="1"}', values: 0+0x20 }
      - { series: 'fleetport_router_allocator_connected{cluster="b",instance="2"}', values: 0+0x20 }
    alert_rule_test:
      - { alertname: FleetportRouterLost, eval_time: 1m, exp_alerts: [] }
      - alertname: FleetportRouterLost
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, cluster: b, router: edge }
            exp_annotations:
              summary: 'An instance of router edge is lost or failing.'
              description: '"fleetport get routers" shows which. A lost router''s old ports are withheld until it returns, its lease ends, or you run "fleetport delete router".'
      - { alertname: FleetportRouterCutOff, eval_time: 1m, exp_alerts: [] }
      - alertname: FleetportRouterCutOff
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, cluster: b, instance: '1' }
            exp_annotations:
              summary: 'The router at 1 does not reach port-allocator, so it learns of no change to its ports.'
              description: 'Its log has the cause.'
          - exp_labels: { severity: warning, cluster: b, instance: '2' }
            exp_annotations:
              summary: 'The router at 2 does not reach port-allocator, so it learns of no change to its ports.'
              description: 'Its log has the cause.'

  - name: certificates with 15 days left, with 13, and with none
    interval: 1m
    input_series:
      - {
          series: 'fleetport_router_certificate_expiry_timestamp_seconds{cluster="a",instance="1",namespace="shop",route="web"}',
          values: 1296060+0x2,
        }
      - {
          series: 'fleetport_router_certificate_expiry_timestamp_seconds{cluster="b",instance="1",namespace="shop",route="web"}',
          values: 1123260+0x2,
        }
      - {
          series: 'fleetport_router_certificate_expiry_timestamp_seconds{cluster="b",instance="2",namespace="shop",route="web"}',
          values: 1123260+0x2,
        }
      - {
          series: 'fleetport_router_certificate_expiry_timestamp_seconds{cluster="a",instance="1"}',
          values: 1296060+0x2,
        }
      - {
          series: 'fleetport_router_certificate_expiry_timestamp_seconds{cluster="b",instance="1"}',
          values: 1+0x2,
        }
      - {
          series: 'fleetport_router_certificate_expiry_timestamp_seconds{cluster="b",instance="2"}',
          values: 1+0x2,
        }
      - {
          series: 'fleetport_router_revocation_list_expiry_timestamp_seconds{cluster="a",instance="1",url="http://ca.test/crl"}',
          values: 3600+0x2,
        }
      - {
          series: 'fleetport_router_revocation_list_expiry_timestamp_seconds{cluster="b",instance="1",url="http://ca.test/crl"}',
          values: 0+0x2,
        }
    alert_rule_test:
      - alertname: FleetportRevocationListExpired
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, cluster: b, url: 'http://ca.test/crl' }
            exp_annotations:
              summary: "The router has no current revocation list from http://ca.test/crl, so it refuses that authority's clients."
              description: 'Its log says why the download fails.'
      - alertname: FleetportRouteCertificateExpiring
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, cluster: b, namespace: shop, route: web }
            exp_annotations:
              summary: 'The certificate of Route shop/web expires in 13d 0h 0m 0s.'
              description: 'Renew it.'
          - exp_labels: { severity: warning, cluster: b }
            exp_annotations:
              summary: "The router's default certificate has expired."
              description: 'Renew it.'

  - name: policies
    interval: 1m
    input_series:
      - {
          series: 'fleetport_policy_malformed{cluster="a",instance="1",policy_kind="PropagationPolicy",policy="web"}',
          values: 0+0x20,
        }
      - {
          series: 'fleetport_policy_malformed{cluster="b",instance="1",policy_kind="PropagationPolicy",policy="web"}',
          values: 1+0x20,
        }
      - {
          series: 'fleetport_policy_malformed{cluster="b",instance="2",policy_kind="PropagationPolicy",policy="web"}',
          values: 1+0x20,
        }
      - {
          series: 'fleetport_policy_rollout_state{cluster="a",instance="1",policy_kind="PropagationPolicy",policy="web",state="halted"}',
          values: 0+0x20,
        }
      - {
          series: 'fleetport_policy_rollout_state{cluster="b",instance="1",policy_kind="PropagationPolicy",policy="web",state="halted"}',
          values: 1+0x20,
        }
      - {
          series: 'fleetport_policy_rollout_state{cluster="b",instance="2",policy_kind="PropagationPolicy",policy="web",state="halted"}',
          values: 1+0x20,
        }
      - {
          series: 'fleetport_policy_rollout_drift{cluster="a",instance="1",policy_kind="PropagationPolicy",policy="web"}',
          values: 0+0x20,
        }
      - {
          series: 'fleetport_policy_rollout_drift{cluster="b",instance="1",policy_kind="PropagationPolicy",policy="web"}',
          values: 1+0x20,
        }
      - {
          series: 'fleetport_policy_rollout_drift{cluster="b",instance="2",policy_kind="PropagationPolicy",policy="web"}',
          values: 1+0x20,
        }
    alert_rule_test:
      - alertname: FleetportPolicyMalformed
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, cluster: b, policy_kind: PropagationPolicy, policy: web }
            exp_annotations:
              summary: 'PropagationPolicy web is malformed.'
              description: '"fleetport get policies" names the field.'
      - alertname: FleetportRolloutHalted
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, cluster: b, policy_kind: PropagationPolicy, policy: web }
            exp_annotations:
              summary: 'The rollout of PropagationPolicy web has halted.'
              description: '"fleetport status" says why. Commit a fix, or resume or undo it with "fleetport rollout".'
      - alertname: FleetportRolloutUndone
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, cluster: b, policy_kind: PropagationPolicy, policy: web }
            exp_annotations:
              summary: 'PropagationPolicy web has a revision that its resources were taken back from.'
              description: '"fleetport rollout status" says why. Commit a fix, or revert the policy.'

  - name: a gateway that is gone, a shard that fails, and a pod that was replaced
    interval: 1m
    input_series:
      - { series: 'fleetport_gateway_reads_total{cluster="a",instance="1",result="up"}', values: 1+0x20 }
      - { series: 'fleetport_gateway_reads_total{cluster="b",instance="1",result="up"}', values: 1 stale }
      - { series: 'fleetport_gateway_reads_total{cluster="b",instance="2",result="up"}', values: 1 stale }
      - {
          series: 'fleetport_gateway_reads_total{cluster="a",instance="replaced",result="up"}',
          values: 1 stale,
        }
      - { series: 'fleetport_gateway_reads_total{cluster="c",instance="1",result="up"}', values: 1+0x20 }
      - { series: 'fleetport_gateway_reads_total{cluster="c",instance="2",result="up"}', values: 1 stale }
      - { series: 'up{job="fleetport",cluster="c",instance="address"}', values: 1 0+0x19 }
      - {
          series: 'fleetport_gateway_target_error{cluster="b",job="node",instance="n",reason="TIMEOUT"}',
          values: 1+0x20,
        }
    alert_rule_test:
      - alertname: FleetportGatewayAbsent
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, cluster: b }
            exp_annotations:
              summary: 'Prometheus gets nothing from a gateway, so no alert about its targets can fire.'
              description: 'Check the gateway, and the job that scrapes it.'
          - exp_labels: { severity: critical, cluster: c }
            exp_annotations:
              summary: 'Prometheus gets nothing from a gateway, so no alert about its targets can fire.'
              description: 'Check the gateway, and the job that scrapes it.'
      - alertname: FleetportTargetDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, cluster: b, job: node, instance: 'n' }
            exp_annotations:
              summary: 'The gateway cannot read node at n.'
              description: '"fleetport get targets" has the cause.'

  - name: discovery, and pools that grow
    interval: 1m
    input_series:
      - {
          series: 'fleetport_gateway_discovery_failing{cluster="a",instance="1",scrape_job="pods"}',
          values: 0+0x20,
        }
      - {
          series: 'fleetport_gateway_discovery_failing{cluster="b",instance="1",scrape_job="pods"}',
          values: 1+0x20,
        }
      - {
          series: 'fleetport_pool_slots{namespace="g",pool="grows",item="x",protocol="UDP",state="free"}',
          values: 0+0x20,
        }
      - {
          series: 'fleetport_pool_slots{namespace="g",pool="stuck",item="x",protocol="UDP",state="free"}',
          values: 0+0x20,
        }
      - {
          series: 'fleetport_pool_capacity_slots{namespace="g",pool="grows",item="x",protocol="UDP"}',
          values: 9+0x20,
        }
      - {
          series: 'fleetport_pool_capacity_slots{namespace="g",pool="stuck",item="x",protocol="UDP"}',
          values: 9+0x20,
        }
      - {
          series: 'fleetport_pool_standby_slots{namespace="g",pool="grows",item="x",protocol="UDP"}',
          values: 9+0x20,
        }
      - {
          series: 'fleetport_pool_standby_slots{namespace="g",pool="stuck",item="x",protocol="UDP"}',
          values: 0+0x20,
        }
    alert_rule_test:
      - alertname: FleetportDiscoveryIncomplete
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, cluster: b, scrape_job: pods }
            exp_annotations:
              summary: 'The gateway may be missing targets of the job pods.'
              description: "A file or a watch cannot be read, or the job has more than its target_limit. The gateway's log says which."
      - alertname: FleetportPoolNearlyFull
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: g, pool: stuck, protocol: UDP }
            exp_annotations:
              summary: 'Pool g/stuck is 100% full for UDP.'
              description: 'Add an item or widen a range before allocations fail. "fleetport get pools" shows the use.'
