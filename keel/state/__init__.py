"""What Keel stores on a node."""
