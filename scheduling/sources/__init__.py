"""The live API and files, both giving a cluster's objects."""
