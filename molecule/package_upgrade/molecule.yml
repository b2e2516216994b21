---
driver:
  name: molecule-keel
platforms:
  - name: node
    nodeconfig: files/nodeconfig.yaml
    # A root that has keel-demo 1.0-1, and a security suite with 2.0-1. tests/molecule supplies one.
    base: ${KEEL_TEST_BASE:-set-KEEL_TEST_BASE}
prerun: false
scenario:
  test_sequence: [destroy, create, converge, idempotence, verify, destroy]
