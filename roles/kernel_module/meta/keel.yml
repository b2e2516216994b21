---
version: 1
gather_facts: false
footprint:
  files_only: true
  owns:
    - /etc/modules-load.d/zz-keel-{keel_config_namespace}_{keel_config_name}.conf
    - /etc/modprobe.d/zz-keel-{keel_config_namespace}_{keel_config_name}.conf
    - /etc/modprobe.d/00-keel-{keel_config_namespace}_{keel_config_name}.conf
params:
  module:
    rules:
      - pattern: '[A-Za-z0-9_][A-Za-z0-9_-]{0,54}'
        message: Give modules' names, one a line, with no path or .ko, as in br_netfilter.
  options:
    rules:
      - pattern: '\s*+(?:\w[\w.-]*+(?:=(?:"[^"\\\x00-\x1f]*+"|[^"\\\x00-\x20]*+))?(?:\s++|\Z))*+'
        message: Write words of the form name=value, as in max_part=8 label="a b".
refuse:
  - when: {module: ''}
    message: is empty. Give a module's name.
  - when: {options: '.*\S.*', module: '.*\n.*'}
    message: fit one module, but module lists several. Give that one a config or step of its own.
  - when: {options: '.*\S.*', state: absent|blocked}
    message: can go only with state present. Remove one of them.
rollback:
  with_revert: true
