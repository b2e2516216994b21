# For `promtool test rules`. Each case checks the whole set of alerts that fire.
rule_files: [../../deploy/chart/files/alerts.yaml]
evaluation_interval: 5m
tests:
  - name: a healthy cluster with a standby controller and a short failure is quiet
    interval: 5m
    input_series:
      - {series: 'up{job="keel", component="agent"}', values: 1+0x300}
      - {series: 'keel_controller_leader{pod="a"}', values: 1+0x300}
      - {series: 'keel_controller_leader{pod="b"}', values: 0+0x300}
      - {series: 'keel_config_failing{config="ns/a"}', values: 0+0x297 1 1 1}
      - {series: 'keel_restart_pending{config="ns/a"}', values: 0+0x300}
      - {series: 'keel_nodeconfig_ready{config="ns/a"}', values: 1+0x300}
      - {series: 'keel_changes_total{type="file"}', values: 0+0x290 3+0x10}
      - {series: 'keel_watch_healthy{resource="nodes"}', values: 1+0x300}
      - {series: keel_status_writes_pending, values: 0+0x299 1}
      - {series: keel_queue_depth, values: 0+0x299 4}
      - {series: keel_paused, values: 0+0x200 1+0x100}
      - {series: 'keel_maintenance_problem{exported_node="a", reason="DrainBlocked"}', values: _x294 1+0x6}
      - {series: 'keel_maintenance_stage_seconds{exported_node="b", stage="Changing"}', values: _x280 0+300x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 25h, exp_samples: []}
  - name: each lasting fault fires one alert, however many nodes have it
    interval: 5m
    input_series:
      - {series: 'up{job="keel", component="webhook"}', values: 0+0x300}
      - {series: keel_controller_leader, values: 0+0x300}
      - {series: 'keel_config_failing{config="ns/a", node="a"}', values: 1+0x300}
      - {series: 'keel_config_failing{config="ns/a", node="b"}', values: 1+0x300}
      - {series: 'keel_restart_pending{config="ns/a"}', values: 1+0x300}
      - {series: 'keel_nodeconfig_ready{config="ns/a"}', values: 0+0x300}
      - {series: 'keel_nodeconfig_ready{config="ns/b"}', values: 0+0x300}
      - {series: 'keel_changes_total{type="file"}', values: 0+0.5x300}
      - {series: 'keel_watch_healthy{resource="nodes"}', values: 0+0x300}
      - {series: keel_status_writes_pending, values: 1+0x300}
      - {series: keel_queue_depth, values: 2+0x300}
      - {series: keel_paused, values: 1+0x300}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25h
        exp_samples:
          - {labels: '{alertname="KeelAgentsAbsent"}', value: 1}
          - {labels: '{alertname="KeelConfigFailing"}', value: 1}
          - {labels: '{alertname="KeelConfigKeepsChanging"}', value: 1}
          - {labels: '{alertname="KeelConfigNotReady"}', value: 1}
          - {labels: '{alertname="KeelControllerLeaderless"}', value: 1}
          - {labels: '{alertname="KeelNodesPaused"}', value: 1}
          - {labels: '{alertname="KeelPodsDown"}', value: 1}
          - {labels: '{alertname="KeelQueueNeverEmpty"}', value: 1}
          - {labels: '{alertname="KeelRestartPending"}', value: 1}
          - {labels: '{alertname="KeelStatusNotWritten"}', value: 1}
          - {labels: '{alertname="KeelWatchBroken"}', value: 1}
