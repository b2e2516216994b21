"""What a host gets from elsewhere: trusted certificates, downloads and package repositories."""
