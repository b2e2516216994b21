# Run Prometheus's node_exporter under an account of its own. It listens on port 9100 of every address.
# For another release, change the URL, and take the checksums from its sha256sums.txt.
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: node-exporter, namespace: keel-system}
spec:
  steps:
    - name: account
      type: user
      params: {user_name: node_exporter, system: "true"}
    - name: release
      type: archive # It stays root's, so the service cannot replace its own program.
      timeout: 5m
      params:
        url: https://github.com/prometheus/node_exporter/releases/download/v1.8.2/node_exporter-1.8.2.linux-{{ .Node.Arch }}.tar.gz
        sha256: >-
          {{ if eq .Node.Arch "arm64" -}}
          627382b9723c642411c33f48861134ebe893e70a63bcc8b3fc0619cd0bfac4be
          {{- else -}}
          6809dd0b3ec45fd6e992c19071d6b5253aed3ead7bf0686885a51d85c6643c66
          {{- end }}
        path: /opt/node_exporter
        strip_components: "1"
    - name: textfiles
      type: directory # Other programs leave metrics here, in files named *.prom.
      params: {path: /var/lib/node_exporter, owner: node_exporter, group: node_exporter, mode: "0775"}
    - name: unit
      type: systemd_unit
      params:
        unit: node_exporter.service
        enabled: "true"
        active: "true"
        content: |
          [Unit]
          Description=Prometheus node_exporter

          [Service]
          User=node_exporter
          ExecStart=/opt/node_exporter/node_exporter --collector.textfile.directory=/var/lib/node_exporter
          Restart=on-failure
          NoNewPrivileges=yes

          [Install]
          WantedBy=multi-user.target
  services: [node_exporter] # A new release restarts it too.
  timeout: 1m
  healthCheck:
    httpGet: {url: "http://127.0.0.1:9100/metrics"}
  onFailureStrategy: rollback
