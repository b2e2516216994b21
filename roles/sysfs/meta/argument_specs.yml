---
argument_specs:
  main:
    short_description: Keep one value under /sys
    description:
      - The value is written in place and read back. The agent sets it again after a boot.
    options:
      path:
        type: str
        required: true
        description: A file under `/sys` that can be read and written. A `*` stands for any part of one name, as in
          `cpu*`, and all files that match get the value.
      value:
        type: str
        required: true
        description: One line, as you would write it. For a file that shows `always [madvise] never`, give one of the
          words.
