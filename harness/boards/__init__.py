"""Cases as files for a device that cannot run the harness, and judging what comes back."""
