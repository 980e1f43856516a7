"""What each kind of step does to the cluster, and the commands that do it."""
