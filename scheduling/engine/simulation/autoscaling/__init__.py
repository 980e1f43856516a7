"""What an autoscaler would do: the scheduler's plugins, run on nodes that do not exist yet."""
