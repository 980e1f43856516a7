"""Stored clusters, and their states at each time."""
