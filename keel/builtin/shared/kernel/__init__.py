"""Live kernel state, and the files that bring it back at boot."""
