# On the nodes labelled workload=database, keep a quarter of the memory as huge pages, and the CPUs at full speed.
# A node that has run for long may have too little unbroken memory. The run then fails, and is rolled back.
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: huge-pages, namespace: keel-system}
spec:
  nodeSelector:
    matchLabels: {workload: database}
  steps:
    - name: pages
      type: sysctl # It counts pages of the default size, which is 2Mi unless an arm64 kernel has larger base pages.
      params:
        settings: |
          vm.nr_hugepages = {{ div (div (quantity .Node.Capacity.memory) 4) (quantity "2Mi") }}
      services: [kubelet] # It counts the pages when it starts.
    - name: governor
      type: sysfs
      when: '{{ eq (index .Node.Labels "hardware") "metal" }}' # Most virtual machines have no governor.
      params:
        path: /sys/devices/system/cpu/cpufreq/policy*/scaling_governor
        value: performance
  timeout: 1m
  healthCheck:
    httpGet: {url: "http://127.0.0.1:10248/healthz"}
  onFailureStrategy: rollback
  rollout: {maxUnavailable: 1, soak: 1m}
