"""Running podfit: its folder, its database, probes and metrics."""
