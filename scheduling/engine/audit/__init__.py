"""Problems that have made no pod Pending yet."""
