"""What stands between a template and a pod."""
