# Set containerd's limit on open files, and trim the journal every day.
# New containers inherit the limit, unless config.toml has a base_runtime_spec that sets their own. On EKS it does:
# there, change the rlimits in that file instead.
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: limits-and-vacuum, namespace: keel-system}
spec:
  steps:
    - name: limits
      type: systemd_unit
      params:
        unit: containerd.service
        dropin: 50-limits
        content: |
          [Service]
          LimitNOFILE=1048576
      services: [containerd] # Only this step restarts it.
    - name: vacuum-service
      type: systemd_unit
      params:
        unit: journal-vacuum.service
        content: |
          [Unit]
          Description=Delete journal files older than 30 days

          [Service]
          Type=oneshot
          ExecStart=/usr/bin/journalctl --vacuum-time=30d
    - name: vacuum-timer
      type: systemd_unit
      params:
        unit: journal-vacuum.timer
        enabled: "true"
        active: "true"
        content: |
          [Unit]
          Description=Trim the journal every day

          [Timer]
          OnCalendar=daily
          RandomizedDelaySec=1h

          [Install]
          WantedBy=timers.target
  timeout: 1m
  healthCheck: # containerd also runs when its CRI plugin has failed.
    command: ctr plugins ls | grep -E '^io.containerd.grpc.v1 +cri .* ok'
  onFailureStrategy: rollback
  rollout: {maxUnavailable: 1, soak: 1m}
