"""What changed, and whom it hurt."""
