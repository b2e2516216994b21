"""`make bench-fleet`: the figures of docs/scale.md."""
