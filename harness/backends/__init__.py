"""Our three backends, adapters for outside runtimes, and the registry that finds them all by name."""
