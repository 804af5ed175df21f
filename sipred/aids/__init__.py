"""Hearing aids: prescriptions, a compressor and networks."""
