"""Fixes. Each is the same engine, run on an edited pod or an edited cluster."""
