"""The scores that take more than a few lines. Their plugins, in `in_tree`, declare them."""
