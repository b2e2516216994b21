---
# No footprint: a script can touch anything, so a run that is cut off counts as a change.
version: 1
gather_facts: false
params:
  check:
    rules:
      - pattern: '.*\S.*'
        message: Give a script that exits with 0 when there is nothing to do.
  apply:
    rules:
      - pattern: '.*\S.*'
        message: Give the script that makes the change.
rollback:
  why_not: A script can change anything.
revert_needs: revert
