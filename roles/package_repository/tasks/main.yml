---
- name: Configure the repository
  keel.host.package_repository:
    name: "{{ repository_name }}"
    url: "{{ url }}"
    key: "{{ key | default(omit) }}"
    suite: "{{ suite | default(omit) }}"
    components: "{{ components | default(omit) }}"
    state: "{{ state | default(omit) }}"
    redirect: "{{ keel_redirect | default(omit) }}"
    sensitive: "{{ keel_sensitive | default(false) }}"
