"""A cluster as data: the parts of its objects that scheduling reads."""
