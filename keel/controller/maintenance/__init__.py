"""Takes nodes out of service, and brings them back."""
