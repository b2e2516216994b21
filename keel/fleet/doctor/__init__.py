"""Checks of an install, each of which names what is wrong and how to fix it."""
