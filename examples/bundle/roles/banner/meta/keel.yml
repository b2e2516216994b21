footprint:
  owns: [/etc/banner]
