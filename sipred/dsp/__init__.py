"""Signal processing that knows nothing of the ear."""
