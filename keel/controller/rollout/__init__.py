"""Deciding which nodes may change, and admitting them."""
