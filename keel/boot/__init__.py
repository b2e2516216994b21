"""The host's boot loader, and the trial boot. Modules import this, so it needs only the standard library."""
