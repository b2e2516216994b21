"""Backups, and the script and timers that restore them.

An open change has a directory undo/ID/ in the state directory, with mode 0700:
- The marker, which goes from `armed` to `committed`, or to `undoing` and `undone`.
- change.json (version 2) has the Terms, and no param.
- undo.sh, and plan.sh (version 3) with its commands and each copy's checksum. A change is rolled back by the script
  that was stored with it. One of version 1 checks no copy.
- copies/ has the old files. Those of another mount are in .keel-undo-ID/ beside them, as a rename cannot cross mounts.
- originals/ has checkpoint.json (version 1), the config's record of originals from before the change.
- step.json (version 1), notes/ and kept/ are for a role with a revert. A named step has these and originals/ in
  steps/NAME/.
- Other empty files note the rollback's progress.

A commit or a rollback removes all of it, and the units. If the host has rolled back without Keel, the directory stays,
without the copies, until Keel has read it.
"""
