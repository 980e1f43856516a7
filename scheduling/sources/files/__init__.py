"""Dumps, manifests and settings, as people save them."""
