"""Runs compiled loops: it allocates their memory, splits them among threads, and replays whole runs."""
