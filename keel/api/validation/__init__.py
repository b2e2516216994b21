"""Checks on fields, and their messages."""
