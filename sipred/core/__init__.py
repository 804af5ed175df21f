"""Sounds, listeners and errors. No torch."""
