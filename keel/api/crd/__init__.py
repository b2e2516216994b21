"""Generating the CustomResourceDefinitions."""
