# Prometheus rules. They need honor_labels on the job that scrapes the gateway.
# An alert keeps every label of its series, such as the cluster's. Where replicas report one shared state, it drops only
# instance and pod, and takes the worst replica, so that a healthy one never silences another.
groups:
  - name: fleetport-port-allocator
    rules:
      - alert: FleetportPoolNearlyFull
        expr: |
          max without (instance, pod) (
            1 - sum without (item, state) (fleetport_pool_slots{state="free"}) / sum without (item) (fleetport_pool_capacity_slots)
              >= 0.9
          ) unless max without (instance, pod) (sum without (item) (fleetport_pool_standby_slots)) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Pool {{ $labels.namespace }}/{{ $labels.pool }} is {{ $value | humanizePercentage }} full for {{ $labels.protocol }}.'
          description: Add an item or widen a range before allocations fail. "fleetport get pools" shows the use.
      - alert: FleetportBindingStuck
        # The same binding has been the oldest waiting one for five minutes, and then five more.
        expr: |
          min without (instance, pod) (fleetport_pool_oldest_waiting_binding_timestamp_seconds)
            == min without (instance, pod) (fleetport_pool_oldest_waiting_binding_timestamp_seconds offset 5m)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'A binding of pool {{ $labels.namespace }}/{{ $labels.pool }} has waited ten minutes for its load balancer.'
          description: '"fleetport get bindings" shows which, and what the load balancer said.'
      - alert: FleetportPoolNotReady
        # A protocol that the pool has not served all week, as UDP on routers that have it off, counts only if the other fails too.
        expr: |
          max without (instance, pod, item) (fleetport_pool_item_ready) == 0
            unless (
              max without (instance, pod, item) (max_over_time(fleetport_pool_item_ready[7d])) == 0
                and ignoring (protocol) max without (instance, pod, item, protocol) (fleetport_pool_item_ready) == 1
            )
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: 'No item of pool {{ $labels.namespace }}/{{ $labels.pool }} is ready for {{ $labels.protocol }}, so allocations fail.'
          description: '"fleetport get pools" says what each item lacks, such as a router.'
      - alert: FleetportPoolQuotaNearlyUsed
        expr: max without (instance, pod) (fleetport_pool_namespace_slots / fleetport_pool_namespace_quota_slots >= 0.9)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Namespace {{ $labels.user_namespace }} uses {{ $value | humanizePercentage }} of its quota in pool {{ $labels.namespace }}/{{ $labels.pool }}.'
          description: Raise the quota, or release ports. "fleetport status" shows the use by namespace.
      - alert: FleetportRouterLost
        expr: max without (instance, pod, state) (fleetport_pool_routers{state=~"lost|failing"}) > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: 'An instance of router {{ $labels.router }} is lost or failing.'
          description: >-
            "fleetport get routers" shows which. A lost router's old ports are withheld until it returns, its lease ends,
            or you run "fleetport delete router".

  - name: fleetport-router
    rules:
      - alert: FleetportRouterCutOff
        expr: fleetport_router_allocator_connected == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: 'The router at {{ $labels.instance }} does not reach port-allocator, so it learns of no change to its ports.'
          description: Its log has the cause.
      - alert: FleetportRouteCertificateExpiring
        expr: min without (instance, pod) (fleetport_router_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        labels: { severity: warning }
        annotations:
          summary: >-
            {{ if $labels.route }}The certificate of Route {{ $labels.namespace }}/{{ $labels.route }}{{ else }}The router's default certificate{{ end }}
            {{ if gt $value 0.0 }}expires in {{ $value | humanizeDuration }}{{ else }}has expired{{ end }}.
          description: Renew it.
      - alert: FleetportRevocationListExpired
        expr: min without (instance, pod) (fleetport_router_revocation_list_expiry_timestamp_seconds) < time()
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The router has no current revocation list from {{ $labels.url }}, so it refuses that authority's clients."
          description: Its log says why the download fails.

  - name: fleetport-policy-detector
    rules:
      - alert: FleetportChangeHeldTooLong
        # The window keeps a restart of the detector or the gateway from starting the week again.
        expr: |
          max without (instance, pod, state) (max_over_time(fleetport_policy_resources{state="held"}[30m])) > 0
        for: 7d
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.policy_kind }} {{ $labels.policy }} has held a change back for a week, now from {{ $value }} resources.'
          description: Preview it with "fleetport reconcile --dry-run", then release it or revert the policy.
      - alert: FleetportHoldWebhookNotWorking
        expr: fleetport_policy_webhook_working == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Karmada's API server does not reach policy-detector's webhook."
          description: If the webhook is unregistered, held edits are released at Karmada's next write. "fleetport check" says why it fails.
      - alert: FleetportPolicyMalformed
        expr: max without (instance, pod) (fleetport_policy_malformed) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.policy_kind }} {{ $labels.policy }} is malformed.'
          description: '"fleetport get policies" names the field.'
      - alert: FleetportRolloutHalted
        expr: max without (instance, pod, state) (fleetport_policy_rollout_state{state="halted"}) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'The rollout of {{ $labels.policy_kind }} {{ $labels.policy }} has halted.'
          description: '"fleetport status" says why. Commit a fix, or resume or undo it with "fleetport rollout".'
      - alert: FleetportRolloutUndone
        expr: max without (instance, pod) (fleetport_policy_rollout_drift) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.policy_kind }} {{ $labels.policy }} has a revision that its resources were taken back from.'
          description: '"fleetport rollout status" says why. Commit a fix, or revert the policy.'

  # Each instance is a store. A rule's first half adds the store's ID. Its second half covers a store that exports none,
  # and one whose series all have a store_id from outside, which may be the only label that tells the stores apart.
  - name: fleetport-federation-join
    rules:
      - alert: FleetportJoinFailed
        expr: |
          max without (cluster_name) (fleetport_federation_join_info) and ignoring (store_id)
            max without (state) (fleetport_federation_join_state{store_id="",state="failed"} == 1)
          or ignoring (store_id)
            max without (state) (fleetport_federation_join_state{state="failed"} == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'Store {{ or $labels.store_id $labels.instance }} has failed to join the NeuVector federation, or was kicked.'
          description: '"fleetport join" has the cause, and says whether another join is planned.'
      - alert: FleetportJoinSkipped
        expr: |
          max without (cluster_name) (fleetport_federation_join_info) and ignoring (store_id)
            max without (state) (fleetport_federation_join_state{store_id="",state="skipped"} == 1)
          or ignoring (store_id)
            max without (state) (fleetport_federation_join_state{state="skipped"} == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'Store {{ or $labels.store_id $labels.instance }} has skipped its join, because a setting is missing or wrong.'
          description: '"fleetport join" names the setting.'
      - alert: FleetportStoreNotJoined
        # This keeps firing while joins fail and start again, and covers a lost membership.
        expr: |
          max without (cluster_name) (fleetport_federation_join_info) and ignoring (store_id)
            (fleetport_federation_join_wanted{store_id=""} == 1 unless ignoring (state) fleetport_federation_join_state{store_id="",state=~"joined|skipped"} == 1)
          or ignoring (store_id)
            (fleetport_federation_join_wanted == 1 unless ignoring (state) fleetport_federation_join_state{state=~"joined|skipped"} == 1)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'Store {{ or $labels.store_id $labels.instance }} should be in the NeuVector federation, and is not.'
          description: '"fleetport join" has the cause.'
      - alert: FleetportStoreDisconnected
        expr: |
          max without (cluster_name) (fleetport_federation_join_info) and ignoring (store_id)
            (max without (master, status) (fleetport_neuvector_federation_link_up{store_id=""} == 0) or fleetport_federation_join_disconnected{store_id=""} == 1)
          or ignoring (store_id)
            (max without (master, status) (fleetport_neuvector_federation_link_up == 0) or fleetport_federation_join_disconnected == 1)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Store {{ or $labels.store_id $labels.instance }} is out of touch with its primary.'
          description: Check the network between the two controllers, and that the primary runs.
      - alert: FleetportExpectedStoreAbsent
        # The label state is dropped, so that a store that goes from disconnected to missing stays one alert.
        expr: max without (instance, pod, state) (fleetport_federation_store_connected == 0)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'Store {{ $labels.store_id }} is missing from the federation, or disconnected from the primary.'
          description: '"fleetport join stores" on the primary lists every such store.'
      - alert: FleetportNeuVectorDown
        # The service stays up without its controller, so FleetportTargetDown does not fire.
        expr: |
          max without (cluster_name) (fleetport_federation_join_info) and ignoring (store_id)
            fleetport_neuvector_up{store_id=""} == 0
          or ignoring (store_id)
            fleetport_neuvector_up == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'Store {{ or $labels.store_id $labels.instance }} gets no metrics from its NeuVector controller.'
          description: Its log says whether the controller is unreachable or refuses the credentials.
      - alert: FleetportNeuVectorSourceDown
        expr: fleetport_neuvector_source_up == 0 and ignoring (source) fleetport_neuvector_up == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} cannot read all of the NeuVector source {{ $labels.source }}.'
          description: Its log has the cause.

  - name: fleetport-metrics-gateway
    rules:
      - alert: FleetportTargetDown
        # Unlike up == 0, this leaves out the targets that Prometheus scrapes itself.
        expr: max without (reason) (fleetport_gateway_target_error) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'The gateway cannot read {{ $labels.job }} at {{ $labels.instance }}.'
          description: '"fleetport get targets" has the cause.'
      - alert: FleetportGatewayAbsent
        # Only a gateway that was seen in the last day can be absent, so an installation without one gets no alert. The
        # first half finds a gateway that Prometheus no longer knows, and the second a failing one beside others that work.
        expr: |
          group without (instance, pod, result) (last_over_time(fleetport_gateway_reads_total[1d]))
            unless group without (instance, pod, result) (fleetport_gateway_reads_total)
          or group without (instance, pod, result) (
            last_over_time(fleetport_gateway_reads_total[1d]) and ignoring (job, instance, pod, result) up{job="fleetport"} == 0
          )
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Prometheus gets nothing from a gateway, so no alert about its targets can fire.
          description: Check the gateway, and the job that scrapes it.
      - alert: FleetportDiscoveryIncomplete
        expr: |
          group without (instance, pod, state) (
            fleetport_gateway_discovery_failing == 1 or fleetport_gateway_discovered_targets{state="over_limit"} > 0
          )
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'The gateway may be missing targets of the job {{ $labels.scrape_job }}.'
          description: A file or a watch cannot be read, or the job has more than its target_limit. The gateway's log says which.
      - alert: FleetportGatewayConfigRefused
        expr: fleetport_gateway_config_last_reload_successful == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The gateway refuses its config file, and would not start again with it.
          description: Its log has the line and the cause.
