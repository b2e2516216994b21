argument_specs:
  main:
    options:
      differential_home: {type: path, required: true}
      differential_mail: {type: bool}
      differential_motd: {type: str, required: true}
      differential_users:
        type: list
        elements: dict
        options:
          name: {required: true}
          shell: {type: path}
          groups: {type: list, elements: str}
