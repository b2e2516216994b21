"""What the controller holds of the cluster."""
