"""From an evaluation to a diagnosis that a person can act on."""
