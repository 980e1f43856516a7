"""What each kind of controller does with a new spec, a step at a time. A placed pod counts as ready."""
