---
argument_specs:
  main:
    short_description: Run a script on the host when a check says that it is needed
    description:
      - Each script runs in `/`, under the host's `/bin/sh -e` or the program on its `#!` line.
    options:
      check:
        type: str
        required: true
        description: Exits with 0 if there is nothing to do. It must change nothing, since `keel plan` and `Audit` run
          it.
      apply:
        type: str
        required: true
        description: Must make `check` pass. It counts as a change, even if it fails.
      revert:
        type: str
        description: Undoes `apply`, in a rollback or a revert. It must be safe to repeat.
