"""What several built-in types share."""
