"""Snapshots and history in the database."""
