"""Answering `keel plan`."""
