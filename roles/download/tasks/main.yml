---
- name: Download the file
  keel.host.download:
    url: "{{ url }}"
    path: "{{ path }}"
    sha256: "{{ sha256 | default(omit) }}"
    sha512: "{{ sha512 | default(omit) }}"
    archive_member: "{{ archive_member | default(omit) }}"
    mode: "{{ mode | default(omit) }}"
    owner: "{{ owner | default(omit) }}"
    group: "{{ group | default(omit) }}"
    redirect: "{{ keel_redirect | default(omit) }}"
    sensitive: "{{ keel_sensitive | default(false) }}"
