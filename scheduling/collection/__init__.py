"""Getting clusters into the store: by list, by watch, from files, and the demo."""
