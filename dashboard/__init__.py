"""What people touch: pages, the JSON API and the command line."""
