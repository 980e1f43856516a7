"""Limits on what a file may hold: above what 5,000 nodes and 150,000 pods need."""

LARGEST_FILE = 4 * 2**30  # bytes, after decompression
DEEPEST_NESTING = 200
LARGEST_ALIAS_EXPANSION = 16 * 2**20  # bytes that YAML aliases may add to a file
