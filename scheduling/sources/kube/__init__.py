"""A live API server: connecting, listing and watching."""
