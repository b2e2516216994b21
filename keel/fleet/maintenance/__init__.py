"""`keel maintenance`: who is out of service, who waits, and for what."""
