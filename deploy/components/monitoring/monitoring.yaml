# Generated from deploy/chart/templates/monitoring.yaml by `make generate`. Do not edit.
apiVersion: v1
kind: ConfigMap
metadata:
  name: keel-dashboard
  namespace: "keel-system"
  labels: {app.kubernetes.io/name: keel, grafana_dashboard: "1"}
data:
  keel.json: |
    {
      "uid": "keel",
      "title": "Keel",
      "schemaVersion": 39,
      "refresh": "1m",
      "time": {"from": "now-6h", "to": "now"},
      "templating": {"list": [
        {"name": "datasource", "type": "datasource", "query": "prometheus"},
        {"name": "config", "type": "query", "datasource": {"type": "prometheus", "uid": "${datasource}"}, "query": "label_values(keel_config_failing, config)", "refresh": 2, "multi": true, "includeAll": true, "allValue": ".*", "current": {"text": "All", "value": "$__all"}},
        {"name": "node", "type": "query", "datasource": {"type": "prometheus", "uid": "${datasource}"}, "query": "label_values(keel_paused, node)", "refresh": 2, "multi": true, "includeAll": true, "allValue": ".*", "current": {"text": "All", "value": "$__all"}}
      ]},
      "panels": [
        {
          "id": 1,
          "type": "stat",
          "title": "Agents up",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 0, "w": 4, "h": 4},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0, "thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}]}}},
          "targets": [{"refId": "A", "expr": "sum(up{job=\"keel\", component=\"agent\"})", "instant": true}]
        },
        {
          "id": 2,
          "type": "stat",
          "title": "Controller leaders",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 4, "y": 0, "w": 4, "h": 4},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0, "thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}]}}},
          "targets": [{"refId": "A", "expr": "sum(keel_controller_leader)", "instant": true}]
        },
        {
          "id": 3,
          "type": "stat",
          "title": "Configs not ready",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 8, "y": 0, "w": 4, "h": 4},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0, "thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}, {"color": "red", "value": 1}]}}},
          "targets": [{"refId": "A", "expr": "sum(1 - max by (config) (keel_nodeconfig_ready{config=~\"$config\"}))", "instant": true}]
        },
        {
          "id": 4,
          "type": "stat",
          "title": "Failing nodes",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 12, "y": 0, "w": 4, "h": 4},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0, "thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}, {"color": "red", "value": 1}]}}},
          "targets": [{"refId": "A", "expr": "sum(max by (node) (keel_config_failing{config=~\"$config\", node=~\"$node\"}))", "instant": true}]
        },
        {
          "id": 5,
          "type": "stat",
          "title": "Pending restarts",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 16, "y": 0, "w": 4, "h": 4},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0, "thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}, {"color": "red", "value": 1}]}}},
          "targets": [{"refId": "A", "expr": "sum(keel_restart_pending{config=~\"$config\", node=~\"$node\"})", "instant": true}]
        },
        {
          "id": 6,
          "type": "stat",
          "title": "Paused nodes",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 20, "y": 0, "w": 4, "h": 4},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0, "thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}]}}},
          "targets": [{"refId": "A", "expr": "sum(keel_paused{node=~\"$node\"})", "instant": true}]
        },
        {
          "id": 7,
          "type": "timeseries",
          "title": "Nodes that have the current revision",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 4, "w": 12, "h": 8},
          "fieldConfig": {"defaults": {"unit": "percentunit", "min": 0}},
          "targets": [{"refId": "A", "expr": "max by (config) (keel_nodeconfig_nodes{config=~\"$config\", state=\"applied\"}) / sum by (config) (max by (config, state) (keel_nodeconfig_nodes{config=~\"$config\"}))", "legendFormat": "{{config}}"}]
        },
        {
          "id": 8,
          "type": "timeseries",
          "title": "Nodes that do not, by state",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 12, "y": 4, "w": 12, "h": 8},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}},
          "targets": [{"refId": "A", "expr": "max by (config, state) (keel_nodeconfig_nodes{config=~\"$config\", state!=\"applied\"}) > 0", "legendFormat": "{{config}} {{state}}"}]
        },
        {
          "id": 9,
          "type": "table",
          "title": "Failing now",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 12, "w": 12, "h": 8},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}},
          "targets": [{"refId": "A", "expr": "max by (config, node) (keel_config_failing{config=~\"$config\", node=~\"$node\"}) == 1", "instant": true, "format": "table"}],
          "transformations": [{"id": "organize", "options": {"excludeByName": {"Time": true, "Value": true}, "renameByName": {}}}]
        },
        {
          "id": 10,
          "type": "table",
          "title": "Longest since a success",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 12, "y": 12, "w": 12, "h": 8},
          "fieldConfig": {"defaults": {"unit": "s", "min": 0}},
          "targets": [{"refId": "A", "expr": "topk(20, time() - max by (config, node) (keel_last_success_timestamp_seconds{config=~\"$config\", node=~\"$node\"}))", "instant": true, "format": "table"}],
          "transformations": [{"id": "organize", "options": {"excludeByName": {"Time": true}, "renameByName": {"Value": "age"}}}]
        },
        {
          "id": 11,
          "type": "timeseries",
          "title": "Runs a minute",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 20, "w": 8, "h": 8},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}},
          "targets": [{"refId": "A", "expr": "60 * sum by (type, result) (rate(keel_runs_total{node=~\"$node\"}[$__rate_interval]))", "legendFormat": "{{type}} {{result}}"}]
        },
        {
          "id": 12,
          "type": "timeseries",
          "title": "Changes a minute",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 8, "y": 20, "w": 8, "h": 8},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}},
          "targets": [{"refId": "A", "expr": "60 * sum by (type) (rate(keel_changes_total{node=~\"$node\"}[$__rate_interval]))", "legendFormat": "{{type}}"}]
        },
        {
          "id": 13,
          "type": "timeseries",
          "title": "Run time, 95th percentile",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 16, "y": 20, "w": 8, "h": 8},
          "fieldConfig": {"defaults": {"unit": "s", "min": 0}},
          "targets": [{"refId": "A", "expr": "histogram_quantile(0.95, sum by (type, le) (rate(keel_run_duration_seconds_bucket{node=~\"$node\"}[30m])))", "legendFormat": "{{type}}"}]
        },
        {
          "id": 14,
          "type": "timeseries",
          "title": "Backlog on the busiest node",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 28, "w": 6, "h": 8},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}},
          "targets": [{"refId": "A", "expr": "max(keel_queue_depth{node=~\"$node\"})", "legendFormat": "runs"}, {"refId": "B", "expr": "max(keel_status_writes_pending{node=~\"$node\"})", "legendFormat": "status writes"}]
        },
        {
          "id": 15,
          "type": "timeseries",
          "title": "Broken watches",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 6, "y": 28, "w": 6, "h": 8},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}},
          "targets": [{"refId": "A", "expr": "sum by (component, resource) (1 - keel_watch_healthy)", "legendFormat": "{{component}} {{resource}}"}]
        },
        {
          "id": 16,
          "type": "timeseries",
          "title": "Memory of the largest process",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 12, "y": 28, "w": 6, "h": 8},
          "fieldConfig": {"defaults": {"unit": "bytes", "min": 0}},
          "targets": [{"refId": "A", "expr": "max by (component) (process_resident_memory_bytes{job=\"keel\"})", "legendFormat": "{{component}}"}]
        },
        {
          "id": 17,
          "type": "timeseries",
          "title": "Pods by version",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 18, "y": 28, "w": 6, "h": 8},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}},
          "targets": [{"refId": "A", "expr": "sum by (version) (keel_build_info)", "legendFormat": "{{version}}"}]
        },
        {
          "id": 18,
          "type": "timeseries",
          "title": "Nodes in maintenance, by stage",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 36, "w": 8, "h": 8},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}},
          "targets": [{"refId": "A", "expr": "max by (stage) (keel_maintenance_nodes{stage!=\"Waiting\"})", "legendFormat": "{{stage}}"}]
        },
        {
          "id": 19,
          "type": "timeseries",
          "title": "Nodes that wait for maintenance, by reason",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 8, "y": 36, "w": 8, "h": 8},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}},
          "targets": [{"refId": "A", "expr": "max by (reason) (keel_maintenance_waiting_nodes)", "legendFormat": "{{reason}}"}, {"refId": "B", "expr": "sum(max by (node) (keel_reboot_pending{config=~\"$config\", node=~\"$node\"}))", "legendFormat": "reboot pending"}]
        },
        {
          "id": 20,
          "type": "timeseries",
          "title": "Maintenance budgets",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 16, "y": 36, "w": 8, "h": 8},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}},
          "targets": [{"refId": "A", "expr": "max by (budget) (keel_maintenance_budget_used)", "legendFormat": "{{budget}} used"}, {"refId": "B", "expr": "max by (budget) (keel_maintenance_budget_limit)", "legendFormat": "{{budget}} limit"}]
        },
        {
          "id": 21,
          "type": "table",
          "title": "Longest in a stage",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 44, "w": 8, "h": 8},
          "fieldConfig": {"defaults": {"unit": "s", "min": 0}},
          "targets": [{"refId": "A", "expr": "topk(20, max by (exported_node, stage) (keel_maintenance_stage_seconds{exported_node=~\"$node\"}))", "instant": true, "format": "table"}],
          "transformations": [{"id": "organize", "options": {"excludeByName": {"Time": true}, "renameByName": {"exported_node": "node", "Value": "age"}}}]
        },
        {
          "id": 22,
          "type": "table",
          "title": "Held, not back or blocked",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 8, "y": 44, "w": 8, "h": 8},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}},
          "targets": [{"refId": "A", "expr": "max by (exported_node, reason) (keel_maintenance_problem{exported_node=~\"$node\"}) == 1", "instant": true, "format": "table"}],
          "transformations": [{"id": "organize", "options": {"excludeByName": {"Time": true, "Value": true}, "renameByName": {"exported_node": "node"}}}]
        },
        {
          "id": 23,
          "type": "timeseries",
          "title": "Maintenance in the last hour",
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "gridPos": {"x": 16, "y": 44, "w": 8, "h": 8},
          "fieldConfig": {"defaults": {"unit": "short", "min": 0}},
          "targets": [{"refId": "A", "expr": "sum by (result) (increase(keel_maintenance_visits_total[1h]))", "legendFormat": "{{result}}"}, {"refId": "B", "expr": "sum(increase(keel_maintenance_evictions_total[1h]))", "legendFormat": "evictions"}, {"refId": "C", "expr": "sum(increase(keel_reboots_total{node=~\"$node\"}[1h]))", "legendFormat": "reboots"}]
        }
      ]
    }
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: keel
  namespace: "keel-system"
  labels:
    app.kubernetes.io/name: keel
spec:
  # The rules and the dashboard rely on job="keel", and on the labels component and node.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {app.kubernetes.io/name: keel}
  podMetricsEndpoints:
    - port: http
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_container_name], targetLabel: component}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: keel
  namespace: "keel-system"
  labels:
    app.kubernetes.io/name: keel
spec:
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
