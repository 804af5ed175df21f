"""Scorers fitted to percent correct."""
