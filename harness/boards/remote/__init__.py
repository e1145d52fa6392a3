"""`run --device`: sends exports to a device in batches, runs them there, and judges what comes back."""
