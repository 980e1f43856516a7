"""Limits on what a file may hold: above what 5,000 nodes and 150,000 pods need."""

LARGEST_FILE = 4 * 2**30  # bytes, after decompression
LARGEST_ZIP_RATIO = 400  # one pod repeated without end zips to a 200th, and a run of one byte to a 1,000th
MOST_IN_AN_ARCHIVE = 100_000  # files and folders
LARGEST_MANIFEST = 64 * 2**20
LARGEST_CONFIG = 16 * 2**20  # a kubeconfig or a taint catalogue
LONGEST_NAME = 512  # bytes: an entry of a Postgres index holds about 2,700, and a workload's key has four names
LONGEST_UID = 64  # characters; the API server makes them of 36
DEEPEST_NESTING = 200  # deeper YAML is refused; in JSON, what is deeper is passed over
DEEPEST_SERVED = 10_100  # an API server takes 10,000 levels of JSON, and a list adds a few
LARGEST_ALIAS_EXPANSION = 16 * 2**20  # bytes that YAML aliases may add to a file
