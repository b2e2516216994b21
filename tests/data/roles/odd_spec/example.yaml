apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata:
  name: odd-spec
spec:
  type: odd_spec
