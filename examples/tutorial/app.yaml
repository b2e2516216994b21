apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata:
  name: app
spec:
  type: file
  params:
    path: /etc/app.conf
    content: |
      workers = 4
  healthCheck:
    command: grep -x 'workers = [0-9]*' /etc/app.conf
    timeout: 2s
  onFailureStrategy: rollback
  rollout:
    maxUnavailable: 1
    soak: 2s
