differential_blocked: []
differential_mail: "{{ ansible_facts.os_family == 'Debian' }}"
differential_nothing: something
differential_port: 22
differential_users: []
