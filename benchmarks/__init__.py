"""Timings, kept out of the tests. docs/performance.md has the method and the current figures."""
