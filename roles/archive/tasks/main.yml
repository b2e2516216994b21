---
- name: Unpack the archive
  keel.host.archive:
    config: "{{ keel_config.namespace | default('default') }}/{{ keel_config.name | default('') }}"
    url: "{{ url }}"
    path: "{{ path }}"
    sha256: "{{ sha256 | default(omit) }}"
    sha512: "{{ sha512 | default(omit) }}"
    strip_components: "{{ strip_components | default(omit) }}"
    owner: "{{ owner | default(omit, true) }}"
    group: "{{ group | default(omit, true) }}"
    redirect: "{{ keel_redirect | default(omit) }}"
