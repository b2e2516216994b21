"""Which configs run on this node, and in what order."""
