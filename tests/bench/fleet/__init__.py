"""`make bench-fleet`: the figures of docs/reference/scale.md."""
