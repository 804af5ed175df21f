"""Tables to figures and HTML. No torch."""
