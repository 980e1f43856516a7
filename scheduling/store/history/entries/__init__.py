"""Writes the history of everything but taints. `history/timeline.py` reads it."""
