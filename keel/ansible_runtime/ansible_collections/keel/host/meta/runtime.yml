---
plugin_routing:
  modules:
    archive: &builtin {action_plugin: keel.host.builtin}
    block: *builtin
    ca_certificate: *builtin
    config_merge: *builtin
    directory: *builtin
    download: *builtin
    file: *builtin
    kernel_arguments: *builtin
    kernel_module: *builtin
    line: *builtin
    mount: *builtin
    package_repository: *builtin
    package_upgrade: *builtin
    script: *builtin
    symlink: *builtin
    sysctl: *builtin
    sysfs: *builtin
    systemd_unit: *builtin
    undo: *builtin
    user: *builtin
