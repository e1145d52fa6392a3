"""Lists the blocks of real networks, in each weight format and as near misses."""
