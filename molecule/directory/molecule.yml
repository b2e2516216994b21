---
driver:
  name: molecule-keel
platforms:
  - name: node
    nodeconfig: files/nodeconfig.yaml
prerun: false
scenario:
  test_sequence: [destroy, create, converge, idempotence, verify, destroy]
