# Kernel settings for Elasticsearch or OpenSearch, on the nodes labelled workload=search.
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: search-map-count, namespace: keel-system}
spec:
  type: sysctl
  nodeSelector:
    matchLabels: {workload: search}
  params:
    settings: |
      vm.max_map_count = 1048576
---
# sysfs forgets at a reboot. The agent then sets the value again.
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: search-huge-pages, namespace: keel-system}
spec:
  type: sysfs
  nodeSelector:
    matchLabels: {workload: search}
  params:
    path: /sys/kernel/mm/transparent_hugepage/enabled
    value: madvise
