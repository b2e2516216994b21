differential_base_owner: root
differential_base_level: 3
