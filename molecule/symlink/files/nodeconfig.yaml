---
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata:
  name: demo
spec:
  type: symlink
  params:
    path: /usr/local/bin/tool
    target: /opt/tool/bin/tool
