apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata:
  name: nested-param
spec:
  type: nested_param
  vars:
    people: [{name: ops}]
