"""The findings that take a simulation of what has not happened yet. They are too slow to work out at each change."""
