# No value is given, so the role's own vars must outrank the argument spec's default.
- ansible.builtin.include_vars: Debian.yml
- ansible.builtin.assert: {that: first_uid == 500, fail_msg: "first_uid is {{ first_uid }}"}
