"""Models of the normal and the impaired ear."""
