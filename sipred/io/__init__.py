"""Reading and writing files. No torch."""
