"""Note what a module is about to change, and take it back in a revert."""
