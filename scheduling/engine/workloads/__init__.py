"""From pods to the workloads that own them, and back."""
