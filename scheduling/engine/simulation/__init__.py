"""What would happen on a cluster that has been changed."""
