"""Writing status entries and Events."""
