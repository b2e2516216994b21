---
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata:
  name: demo
spec:
  type: archive
  params:
    url: http://127.0.0.1:18407/tool.tar
    sha256: 34a2e7c954625b78cdffe7a851580cd8dd2d43880a6f666d4257b9b775293399
    path: /opt/tool
    strip_components: "1"
