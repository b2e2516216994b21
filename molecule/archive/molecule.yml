---
driver:
  name: molecule-keel
platforms:
  - name: node
    # It needs a server at its URL. tests/molecule starts one.
    nodeconfig: files/nodeconfig.yaml
prerun: false
scenario:
  test_sequence: [destroy, create, converge, idempotence, verify, destroy]
