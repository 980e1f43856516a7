"""What each command prints: short by default, and whole with -v."""
