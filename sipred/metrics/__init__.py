"""Indices with fixed formulas."""
