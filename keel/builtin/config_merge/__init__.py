"""Merge a fragment into a YAML, JSON or TOML file by splicing its text."""
