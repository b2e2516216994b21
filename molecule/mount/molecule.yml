---
driver:
  name: molecule-keel
platforms:
  - name: node
    nodeconfig: files/nodeconfig.yaml
    # A root with systemd installed. tests/molecule supplies one.
    base: ${KEEL_TEST_BASE:-set-KEEL_TEST_BASE}
prerun: false
scenario:
  test_sequence: [destroy, create, converge, idempotence, verify, destroy]
