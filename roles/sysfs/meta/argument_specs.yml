---
argument_specs:
  main:
    short_description: Keep one value under /sys
    description:
      - Nothing is persisted, so after a boot the kernel has its default until the agent runs.
    options:
      path:
        type: str
        required: true
        description: A file under `/sys`. With `*`, as in `cpu*`, all matching files get the value or none does.
      value:
        type: str
        required: true
        description: One line. For a file that shows `always [madvise] never`, give one word.
