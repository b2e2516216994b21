dependencies: [differential_base]
