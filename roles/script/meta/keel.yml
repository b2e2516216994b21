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
  with_revert: true
  refuse:
    - when: {apply: ".*"}
      unless: revert
      message: Only params.revert can take back what apply did, and there is none.
revert_needs: revert
