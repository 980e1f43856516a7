"""Follows a cause one step further back, to what is really behind it."""
