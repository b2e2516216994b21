"""What a change would do on this node, for `keel plan`."""
