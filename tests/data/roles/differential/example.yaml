apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata:
  name: differential
spec:
  type: differential
  groups: [kube_node, edge-west]
  vars:
    differential_blocked: [cramfs, vfat, udf]
    differential_mail: false
    differential_mode: 0640
    differential_nothing: null
    differential_ratio: 0.25
    differential_first_uid: 9000
    differential_motd: "{{ inventory_hostname_short }} runs {{ ansible_facts.os_family }} in {{ group_names | join('+') }}"
    differential_base_owner: "{{ differential_users[0].name }}"
    differential_users:
      - {name: ops, shell: /bin/bash, groups: [adm]}
      - {name: audit}
