"""What a change of taints would do, or did."""
