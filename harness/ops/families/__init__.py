"""One file per family, one record per operator."""
