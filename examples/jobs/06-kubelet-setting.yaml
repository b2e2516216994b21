# Change one kubelet setting. The file's other settings and its comments stay.
# kubelet has no flag that only checks a file, so there is no validate: the health check and the rollback guard it.
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: kubelet-log-size, namespace: keel-system}
spec:
  type: config_merge
  params:
    path: /var/lib/kubelet/config.yaml # kubeadm's. See kubelet's --config flag for yours.
    format: yaml # A file that holds JSON stays JSON.
    content: |
      containerLogMaxSize: 50Mi
  services: [kubelet]
  timeout: 1m
  healthCheck:
    httpGet: {url: "http://127.0.0.1:10248/healthz"}
  onFailureStrategy: rollback
  rollout: {maxUnavailable: 1, soak: 1m}
