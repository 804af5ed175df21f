"""Parsing, progress, printing and exit codes."""
