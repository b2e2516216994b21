version: 1
footprint:
  owns: [/etc/banner]
