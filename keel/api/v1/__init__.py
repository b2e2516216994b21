"""The resources of keel.tlspu.io/v1."""
