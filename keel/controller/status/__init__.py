"""Writing summaries and conditions."""
