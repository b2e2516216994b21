"""Backups, and the script and timers that restore them."""
