---
- name: Bring the packages to their state
  keel.host.package:
    packages: "{{ package_entries | from_json }}"
    state: "{{ state | default('present') }}"
    hold: "{{ hold | default(omit) }}"
    prepare_rollback: "{{ package_prepare_rollback | default(omit) }}"
  register: package_result
  changed_when: package_result is changed or package_result.marked | default([]) | length > 0
  vars:
    package_entries: >-
      [{% for entry in [package_name] | flatten %}
      {% set name, _, pin = entry.partition('=') %}
      {{ {'name': name, 'version': pin or version | default('')} | to_json }}{{ '' if loop.last else ',' }}
      {% endfor %}]
