# For `promtool test rules`. These cases last for days, so they take longer steps.
rule_files: [../../deploy/chart/files/alerts.yaml]
evaluation_interval: 1h
tests:
  - name: a week's wait for a window is quiet
    interval: 1h
    input_series:
      - {series: 'up{job="keel", component="agent"}', values: 1+0x170}
      - {series: keel_controller_leader, values: 1+0x170}
      - {series: 'keel_nodeconfig_ready{config="ns/a"}', values: 0+0x170}
      - {series: 'keel_nodeconfig_awaiting_maintenance{config="ns/a"}', values: 1+0x170}
      - {series: 'keel_reboot_pending{config="ns/a"}', values: 1+0x170}
      - {series: 'keel_maintenance_waiting_nodes{reason="AwaitingWindow"}', values: 40+0x170}
      - {series: 'keel_maintenance_waiting_nodes{reason="NoWindow"}', values: 0+0x170}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 7d, exp_samples: []}
  - name: each lasting fault of maintenance fires one alert, and a held node is not also slow
    interval: 1h
    input_series:
      - {series: 'up{job="keel", component="agent"}', values: 1+0x195}
      - {series: keel_controller_leader, values: 1+0x195}
      - {series: 'keel_nodeconfig_ready{config="ns/a"}', values: 0+0x195}
      - {series: 'keel_nodeconfig_awaiting_maintenance{config="ns/a"}', values: 0+0x195}
      - {series: 'keel_reboot_pending{config="ns/a", node="a"}', values: 1+0x195}
      - {series: 'keel_reboot_pending{config="ns/a", node="b"}', values: 1+0x195}
      - {series: 'keel_maintenance_waiting_nodes{reason="NoWindow"}', values: 2+0x195}
      - {series: 'keel_maintenance_problem{node="x", exported_node="a", reason="NodeHeld"}', values: 1+0x195}
      - {series: 'keel_maintenance_problem{node="x", exported_node="b", reason="NodeHeld"}', values: 1+0x195}
      - {series: 'keel_maintenance_problem{node="x", exported_node="c", reason="DrainBlocked"}', values: 1+0x195}
      - {series: 'keel_maintenance_stage_seconds{node="x", exported_node="a", stage="Held"}', values: 0+3600x195}
      - {series: 'keel_maintenance_stage_seconds{node="x", exported_node="d", stage="Restoring"}', values: 0+3600x195}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8d1h
        exp_samples:
          - {labels: '{alertname="KeelConfigNotReady"}', value: 1}
          - {labels: '{alertname="KeelDrainBlocked"}', value: 1}
          - {labels: '{alertname="KeelMaintenanceImpossible"}', value: 1}
          - {labels: '{alertname="KeelMaintenanceOverdue"}', value: 1}
          - {labels: '{alertname="KeelMaintenanceSlow"}', value: 1}
          - {labels: '{alertname="KeelMaintenanceStuck"}', value: 1}
          - {labels: '{alertname="KeelRebootPending"}', value: 1}
