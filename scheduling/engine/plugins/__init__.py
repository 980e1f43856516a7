"""The scheduler's plugins, and the evaluation that runs them."""
