# What Longhorn, OpenEBS and other iSCSI storage need on a node, in order.
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: iscsi-package, namespace: keel-system}
spec:
  type: package
  when: '{{ ne .Node.OS "flatcar" }}' # Its image has the tools. A skipped dependency counts as met.
  params:
    package_name: '{{ if eq .Node.OS "ubuntu" "debian" }}open-iscsi{{ else }}iscsi-initiator-utils{{ end }}'
---
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: iscsi-module, namespace: keel-system}
spec:
  type: kernel_module
  dependsOn: [{name: iscsi-package}]
  params:
    module: iscsi_tcp
---
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: iscsi-service, namespace: keel-system}
spec:
  type: service
  dependsOn: [{name: iscsi-module}]
  provides: [iscsi] # Others can wait with dependsOn: [{role: iscsi}].
  params:
    unit: iscsid.service
    enabled: "true"
    state: started
