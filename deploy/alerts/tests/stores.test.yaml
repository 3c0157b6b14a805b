# Many stores in one job.
rule_files: [../fleetport.yaml]
evaluation_interval: 1m

tests:
  - name: a healthy store silences no other, and each alert names its store
    interval: 1m
    input_series:
      - {
          series: 'fleetport_federation_join_info{instance="a",region="n",store_id="store-a",cluster_name="x"}',
          values: 1+0x20,
        }
      - { series: 'fleetport_federation_join_state{instance="a",region="n",state="joined"}', values: 1+0x20 }
      - { series: 'fleetport_federation_join_wanted{instance="a",region="n"}', values: 1+0x20 }
      - { series: 'fleetport_neuvector_up{instance="a",region="n"}', values: 1+0x20 }
      - {
          series: 'fleetport_federation_join_info{instance="b",region="n",store_id="store-b",cluster_name="x"}',
          values: 1+0x20,
        }
      - { series: 'fleetport_federation_join_state{instance="b",region="n",state="failed"}', values: 1+0x20 }
      - { series: 'fleetport_federation_join_wanted{instance="b",region="n"}', values: 1+0x20 }
      - { series: 'fleetport_neuvector_up{instance="b",region="n"}', values: 0+0x20 }
      - {
          series: 'fleetport_federation_join_info{instance="c",region="n",store_id="store-c",cluster_name="x"}',
          values: 1+0x20,
        }
      - { series: 'fleetport_federation_join_state{instance="c",region="n",state="skipped"}', values: 1+0x20 }
      - { series: 'fleetport_federation_join_wanted{instance="c",region="n"}', values: 1+0x20 }
      - {
          series: 'fleetport_federation_join_info{instance="d",region="n",store_id="store-d",cluster_name="x"}',
          values: 1+0x20,
        }
      - { series: 'fleetport_federation_join_state{instance="d",region="n",state="left"}', values: 1+0x20 }
      - { series: 'fleetport_federation_join_wanted{instance="d",region="n"}', values: 1+0x20 }
      - {
          series: 'fleetport_federation_join_info{instance="e",region="n",store_id="store-e",cluster_name="x"}',
          values: 1+0x20,
        }
      - { series: 'fleetport_federation_join_state{instance="e",region="n",state="left"}', values: 1+0x20 }
      - { series: 'fleetport_federation_join_wanted{instance="e",region="n"}', values: 0+0x20 }
    alert_rule_test:
      - alertname: FleetportNeuVectorDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, instance: b, region: 'n', store_id: store-b }
            exp_annotations:
              summary: 'Store store-b gets no metrics from its NeuVector controller.'
              description: 'Its log says whether the controller is unreachable or refuses the credentials.'
      - alertname: FleetportJoinFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, instance: b, region: 'n', store_id: store-b }
            exp_annotations:
              summary: 'Store store-b has failed to join the NeuVector federation, or was kicked.'
              description: '"fleetport join" has the cause, and says whether another join is planned.'
      - alertname: FleetportJoinSkipped
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, instance: c, region: 'n', store_id: store-c }
            exp_annotations:
              summary: 'Store store-c has skipped its join, because a setting is missing or wrong.'
              description: '"fleetport join" names the setting.'
      - { alertname: FleetportStoreNotJoined, eval_time: 14m, exp_alerts: [] }
      - alertname: FleetportStoreNotJoined
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, instance: b, region: 'n', store_id: store-b }
            exp_annotations:
              summary: 'Store store-b should be in the NeuVector federation, and is not.'
              description: '"fleetport join" has the cause.'
          - exp_labels: { severity: warning, instance: d, region: 'n', store_id: store-d }
            exp_annotations:
              summary: 'Store store-d should be in the NeuVector federation, and is not.'
              description: '"fleetport join" has the cause.'
      - { alertname: FleetportGatewayAbsent, eval_time: 20m, exp_alerts: [] }

  - name: stores that differ only in a store_id label from outside alert one by one
    interval: 1m
    input_series:
      - {
          series: 'fleetport_federation_join_info{instance="i",store_id="healthy",cluster_name="x"}',
          values: 1+0x20,
        }
      - {
          series: 'fleetport_federation_join_info{instance="i",store_id="failed",cluster_name="x"}',
          values: 1+0x20,
        }
      - {
          series: 'fleetport_federation_join_info{instance="i",store_id="skipped",cluster_name="x"}',
          values: 1+0x20,
        }
      - {
          series: 'fleetport_federation_join_info{instance="i",store_id="cut-off",cluster_name="x"}',
          values: 1+0x20,
        }
      - { series: 'fleetport_neuvector_up{instance="i",store_id="healthy"}', values: 1+0x20 }
      - { series: 'fleetport_neuvector_up{instance="i",store_id="failed"}', values: 0+0x20 }
      - {
          series: 'fleetport_federation_join_state{instance="i",store_id="healthy",state="joined"}',
          values: 1+0x20,
        }
      - {
          series: 'fleetport_federation_join_state{instance="i",store_id="failed",state="failed"}',
          values: 1+0x20,
        }
      - {
          series: 'fleetport_federation_join_state{instance="i",store_id="skipped",state="skipped"}',
          values: 1+0x20,
        }
      - { series: 'fleetport_federation_join_wanted{instance="i",store_id="healthy"}', values: 1+0x20 }
      - { series: 'fleetport_federation_join_wanted{instance="i",store_id="failed"}', values: 1+0x20 }
      - { series: 'fleetport_federation_join_disconnected{instance="i",store_id="cut-off"}', values: 1+0x20 }
      - {
          series: 'fleetport_neuvector_federation_link_up{instance="i",store_id="cut-off",status="disconnected"}',
          values: 0+0x20,
        }
    promql_expr_test:
      - expr: count by (alertname, store_id) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - { labels: '{alertname="FleetportNeuVectorDown",store_id="failed"}', value: 1 }
          - { labels: '{alertname="FleetportJoinFailed",store_id="failed"}', value: 1 }
          - { labels: '{alertname="FleetportStoreNotJoined",store_id="failed"}', value: 1 }
          - { labels: '{alertname="FleetportJoinSkipped",store_id="skipped"}', value: 1 }
          - { labels: '{alertname="FleetportStoreDisconnected",store_id="cut-off"}', value: 1 }

  - name: a broken link is one alert, whichever metrics show it
    interval: 1m
    input_series:
      - {
          series: 'fleetport_federation_join_info{instance="a",region="n",store_id="store-a",cluster_name="x"}',
          values: 1+0x20,
        }
      - { series: 'fleetport_federation_join_state{instance="a",region="n",state="joined"}', values: 1+0x20 }
      - {
          series: 'fleetport_neuvector_federation_link_up{instance="a",region="n",status="connected"}',
          values: 1+0x20,
        }
      - {
          series: 'fleetport_federation_join_info{instance="b",region="n",store_id="store-b",cluster_name="x"}',
          values: 1+0x20,
        }
      - { series: 'fleetport_federation_join_state{instance="b",region="n",state="joined"}', values: 1+0x20 }
      - {
          series: 'fleetport_neuvector_federation_link_up{instance="b",region="n",master="hq",status="disconnected"}',
          values: 0+0x20,
        }
      - { series: 'fleetport_federation_join_disconnected{instance="b",region="n"}', values: 1+0x20 }
      - {
          series: 'fleetport_federation_join_info{instance="c",region="n",store_id="store-c",cluster_name="x"}',
          values: 1+0x20,
        }
      - { series: 'fleetport_federation_join_state{instance="c",region="n",state="joined"}', values: 1+0x20 }
      - { series: 'fleetport_federation_join_disconnected{instance="c",region="n"}', values: 1+0x20 }
    alert_rule_test:
      - { alertname: FleetportStoreDisconnected, eval_time: 9m, exp_alerts: [] }
      - alertname: FleetportStoreDisconnected
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, instance: b, region: 'n', store_id: store-b }
            exp_annotations:
              summary: 'Store store-b is out of touch with its primary.'
              description: 'Check the network between the two controllers, and that the primary runs.'
          - exp_labels: { severity: warning, instance: c, region: 'n', store_id: store-c }
            exp_annotations:
              summary: 'Store store-c is out of touch with its primary.'
              description: 'Check the network between the two controllers, and that the primary runs.'

  - name: the primary reports each absent store, even while its state changes
    interval: 1m
    input_series:
      - {
          series: 'fleetport_federation_store_connected{instance="hq",store_id="a",state="connected"}',
          values: 1+0x20,
        }
      - {
          series: 'fleetport_federation_store_connected{instance="hq",store_id="b",state="disconnected"}',
          values: 0+0x5 stale,
        }
      - {
          series: 'fleetport_federation_store_connected{instance="hq",store_id="b",state="missing"}',
          values: _x6 0+0x14,
        }
    alert_rule_test:
      - { alertname: FleetportExpectedStoreAbsent, eval_time: 14m, exp_alerts: [] }
      - alertname: FleetportExpectedStoreAbsent
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, store_id: b }
            exp_annotations:
              summary: 'Store b is missing from the federation, or disconnected from the primary.'
              description: '"fleetport join stores" on the primary lists every such store.'
