groups:
  - name: keel
    # One alert for a config or a component, not for each node: a bad edit fails everywhere at once.
    rules:
      - alert: KeelConfigFailing
        expr: sum by (config) (keel_config_failing) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.config }} is failing on {{ $value }} node(s)."
          description: "`keel status NAME` names the nodes, and `keel logs NAME` shows the failure in full."
      - alert: KeelRestartPending
        expr: sum by (config) (keel_restart_pending) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.config }} has a restart pending on {{ $value }} node(s)."
          description: A service is down, or runs with its old settings. `keel status NAME` names the unit.
      - alert: KeelConfigNotReady
        expr: >-
          max by (config) (keel_nodeconfig_ready) == 0
          unless on (config) sum by (config) (keel_config_failing) > 0
          unless on (config) keel_nodeconfig_awaiting_maintenance == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.config }} has not reached every matching node for an hour."
          description: It may be suspended, or a node may be paused or have no agent. `keel status NAME` says which.
      - alert: KeelConfigKeepsChanging
        expr: count by (type) (increase(keel_changes_total[2h]) > 10)
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Configs of type {{ $labels.type }} keep changing {{ $value }} node(s)."
          description: Something undoes their work, or the role reports a change at every run. The Events name the config.
      - alert: KeelPodsDown
        expr: count by (component) (up{job="keel"} == 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} {{ $labels.component }} pod(s) do not answer."
          description: Run `keel doctor`. If the pods are ready, let Prometheus reach their port.
      - alert: KeelAgentsAbsent
        expr: absent(up{job="keel", component="agent"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Prometheus finds no agent, so the other alerts are blind.
          description: Run `keel doctor`, and check that Prometheus selects the PodMonitor.
      - alert: KeelControllerLeaderless
        expr: absent(keel_controller_leader == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No controller leads, so summaries and Ready conditions are stale.
          description: The agents go on working. Run `keel doctor`.
      - alert: KeelWatchBroken
        expr: count by (component, resource) (keel_watch_healthy == 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} {{ $labels.component }} pod(s) cannot watch {{ $labels.resource }}."
          description: They miss edits. Their logs give the API server's answer.
      - alert: KeelStatusNotWritten
        expr: count(min_over_time(keel_status_writes_pending[10m]) > 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} agent(s) cannot store their results."
          description: The status is stale. Their logs give the API server's answer.
      - alert: KeelQueueNeverEmpty
        expr: count(min_over_time(keel_queue_depth[30m]) > 0)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} agent(s) have not been idle for half an hour."
          description: Runs are late. Lengthen the intervals, or look for a slow type on the dashboard.
      - alert: KeelNodesPaused
        expr: count(keel_paused == 1)
        for: 24h
        labels: {severity: info}
        annotations:
          summary: "Nodes have been paused for a day: {{ $value }} now."
          description: Remove the annotation keel.tlspu.io/paused when the work there is done.
      - alert: KeelMaintenanceStuck
        expr: sum by (reason) (keel_maintenance_problem{reason=~"NodeHeld|NodeNotBack"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} node(s) stay out of service: {{ $labels.reason }}."
          description: Each keeps its slot until you act. `keel maintenance` names them, and says what to do.
      - alert: KeelDrainBlocked
        expr: sum(keel_maintenance_problem{reason="DrainBlocked"}) > 0
        for: 45m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} node(s) cannot be drained."
          description: "`keel maintenance` names the pod, and its PodDisruptionBudget."
      # The scrape's label node is the controller's own, so Prometheus renames that of these two metrics.
      - alert: KeelMaintenanceSlow
        expr: count by (stage) (keel_maintenance_stage_seconds > 7200 unless on (exported_node) keel_maintenance_problem == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} node(s) have been {{ $labels.stage }} for over two hours."
          description: Each keeps its slot. `keel maintenance` says what it waits for.
      - alert: KeelMaintenanceImpossible
        expr: sum by (reason) (keel_maintenance_waiting_nodes{reason=~"MaintenanceOff|NoWindow|SingleNode"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} node(s) wait for maintenance that cannot begin: {{ $labels.reason }}."
          description: Run `keel doctor`, which says what to set.
      # Longer than the wait for a weekly window.
      - alert: KeelMaintenanceOverdue
        expr: sum(keel_maintenance_waiting_nodes) > 0
        for: 8d
        labels: {severity: info}
        annotations:
          summary: "Nodes have waited for maintenance for eight days: {{ $value }} now."
          description: A freeze or nodes that are down may fill a budget, or the windows are too short. See `keel maintenance`.
      - alert: KeelRebootPending
        expr: sum by (config) (keel_reboot_pending) > 0
        for: 8d
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.config }} has a reboot pending on {{ $value }} node(s)."
          description: The change has no effect until then. With the disruption Drain, Keel leaves the reboot to you.
