"""spec.disruption on one node: asking for maintenance, and taking the visit through its reboot."""
