"""Changes that someone is thinking of making."""
