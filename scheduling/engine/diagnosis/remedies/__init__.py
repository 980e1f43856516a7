"""The fixes for a pod that the API server refuses."""
