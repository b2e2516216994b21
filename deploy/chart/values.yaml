# docs/how-to/install.md explains these. `make generate` writes deploy/base and deploy/components from this chart.
image:
  repository: localhost/keel
  tag: ""  # Defaults to the chart's appVersion.
  digest: ""  # Used instead of the tag.
  pullPolicy: IfNotPresent
  pullSecrets: []  # Names of Secrets.

statusMode: nodes  # Or reports, for large clusters. docs/reference/scale.md says when to switch.

crds:
  install: true  # They are upgraded with the release, and kept when it is uninstalled.

# The memory requests below cover these peaks, measured on two AMD EPYC cores with Python 3.13 and ansible-core 2.22:
# agent 121 MiB (PSS with its children, over five runs of `file`), controller 50 MiB (VmHWM, 10 NodeConfigs and
# 100 Nodes), webhook 47 MiB (VmHWM, 200 reviews).

policies:
  configureNodes: true  # What changes nodes needs a cluster-wide right, and the controller keeps to its job.
  ownNode: true  # An agent reports only for its own node.

rbac:
  aggregateToView: false  # Lets whoever has `view` in a namespace read its NodeConfigs, params included.

maintenance:
  enabled: false  # Lets the controller cordon nodes, and read and evict any pod. spec.disruption needs it.

openshift:
  enabled: false  # Adds an SCC for the agent, and leaves the other pods' user IDs to OpenShift.

# Custom types, for the agents and the webhook alike.
roles:
  # Directories of roles in your image. Setting anything under `roles` overrides the image's KEEL_ROLES_PATH.
  paths: []
  # One role each, as in {role: motd, name: motd-role, items: [{key: tasks.yml, path: tasks/main.yml}]}
  configMaps: []
  # A directory of roles each, as in {name: site, source: {nfs: {server: files.example.com, path: /roles}}}
  volumes: []

agent:
  namespaces: []  # Where NodeConfigs count, and where the agent has rights. Empty means everywhere.
  defaultInterval: ""  # Empty leaves the agent's own default.
  defaultTimeout: ""
  port: 9847  # On the node's network.
  maxUnavailable: 10%
  priorityClassName: system-node-critical
  # No memory limit: package managers run in this cgroup, and one that is killed leaves the host half changed.
  resources:
    requests: {cpu: 10m, memory: 160Mi}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{operator: Exists}]
  # Fargate and virtual-kubelet nodes have no host to configure, and run no DaemonSet's pods.
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
              - {key: type, operator: NotIn, values: [virtual-kubelet]}
  podAnnotations: {}
  securityContext: {}  # Fields that replace the container's own, such as seLinuxOptions.
  extraArgs: []
  extraEnv: []

controller:
  replicas: 2
  priorityClassName: ""
  resources:
    requests: {cpu: 10m, memory: 96Mi}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations:
    - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
    - {key: CriticalAddonsOnly, operator: Exists}
  affinity: {}
  podAnnotations: {}
  securityContext: {}
  extraArgs: []
  extraEnv: []

webhook:
  enabled: false
  certificate: chart  # Or cert-manager.
  failurePolicy: Fail
  replicas: 2
  priorityClassName: ""
  resources:
    requests: {cpu: 10m, memory: 96Mi}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations:
    - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
    - {key: CriticalAddonsOnly, operator: Exists}
  affinity: {}
  podAnnotations: {}
  securityContext: {}
  extraArgs: []
  extraEnv: []

monitoring:
  enabled: false  # Needs the Prometheus Operator's CRDs.
  labels: {}  # For the PodMonitor and the PrometheusRule, so that your Prometheus selects them.
  rules: true
  dashboard: true
