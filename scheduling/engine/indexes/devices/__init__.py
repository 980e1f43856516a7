"""Which devices each node has, who holds them, and which of them a claim would get."""
