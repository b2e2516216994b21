# Kernel settings for Elasticsearch or OpenSearch, on the nodes labelled workload=search.
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: search, namespace: keel-system}
spec:
  nodeSelector:
    matchLabels: {workload: search}
  steps:
    - name: map-count
      type: sysctl
      params:
        settings: |
          vm.max_map_count = 1048576
    - name: huge-pages
      type: sysfs # It forgets at a reboot. The agent then sets the value again.
      params:
        path: /sys/kernel/mm/transparent_hugepage/enabled
        value: madvise
