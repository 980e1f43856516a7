"""Kueue's objects, which decide when a suspended Job or a gated pod may start."""

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
