---
argument_specs:
  main:
    short_description: Run a script on the host when a check says that it is needed
    description:
      - Each script is run by the host's `/bin/sh -e`, or by the program on its `#!` line, in `/` and with no input.
        After `apply`, `check` runs again and must pass.
    options:
      check:
        type: str
        required: true
        description: Exits with 0 when there is nothing to do. It must change nothing, since `keel plan` and `Audit`
          run it too.
      apply:
        type: str
        required: true
        description: Makes `check` pass. Once it has started, the run counts as a change, even if it fails.
      revert:
        type: str
        description: "Undoes `apply` under `deletionPolicy: Revert`, on the nodes where `apply` has run. It runs again
          after a failure, so make it safe to repeat."
