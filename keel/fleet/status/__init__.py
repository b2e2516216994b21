"""`keel status`."""
