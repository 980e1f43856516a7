"""What Kubernetes would do, and what it did. Knows nothing of pages or commands."""
