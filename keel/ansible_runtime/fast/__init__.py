"""What the fork servers change inside Ansible to save time. A cold run has none of it."""
