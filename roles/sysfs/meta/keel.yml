---
version: 1
gather_facts: false
footprint:
  files_only: true
  owns: ["{path}"]
params:
  path:
    rules:
      - pattern: '/sys(?:/(?!\.\.?(?:/|\Z))[^/\x00]+)+'
        message: Name a file under /sys, with no "..", as in /sys/kernel/mm/transparent_hugepage/enabled.
  value:
    rules:
      - pattern: '\s*+[^\x00-\x08\x0a-\x1f]++\s*+'
        message: Give one line of text, as in never.
rollback:
  with_revert: true
