"""NodeConfig + facts + type -> what to do. No I/O."""
