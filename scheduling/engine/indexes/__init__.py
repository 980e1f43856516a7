"""Answers about a cluster that many rules and pages share, each worked out once."""
