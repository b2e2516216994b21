---
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata:
  name: demo
spec:
  type: directory
  params:
    path: /var/lib/app/shared
    mode: "2770"
