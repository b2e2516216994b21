"""One pass over a node's configs: select those that are due, and take each through the state machine."""
