"""What Kubernetes would do with a cluster. Pure: no Django, no I/O, no clock."""
