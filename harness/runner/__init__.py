"""Case x Backend -> Result, in this process or in a worker."""
