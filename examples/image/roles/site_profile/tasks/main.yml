- name: Make the directory
  ansible.builtin.file:
    path: /etc/site-profile
    state: directory
    mode: "0700"

- name: Make the node's key
  community.crypto.openssl_privatekey:
    path: /etc/site-profile/node.key
    type: Ed25519
    mode: "0600"

- name: Describe the site
  ansible.builtin.set_fact:
    site_profile_site:
      networks:
        - {name: storage, address: 192.0.2.7/24}

- name: Set the site's name
  ansible.utils.update_fact:
    updates:
      - {path: site_profile_site.name, value: oslo}
  register: site_profile_named
  changed_when: false

- name: Write the profile
  community.general.ini_file:
    path: /etc/site-profile/profile.ini
    section: site
    option: "{{ item.key }}"
    value: "{{ item.value }}"
    mode: "0600"
  loop: "{{ site_profile_options | dict2items }}"
  vars:
    site_profile_options:
      name: "{{ site_profile_named.site_profile_site.name }}"
      network: "{{ site_profile_site | community.general.json_query('networks[0].address') | ansible.utils.ipaddr('network') }}"
      password: "{{ 'example' | password_hash('sha512', 'examplesalt', rounds=5000) }}"

- name: List the site's share in a table of its own
  ansible.posix.mount:
    fstab: /etc/site-profile/fstab
    path: /mnt/site
    src: files.example.com:/site
    fstype: nfs
    state: present
