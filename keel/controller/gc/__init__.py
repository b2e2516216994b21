"""Deleting objects and entries that nothing needs any more."""
