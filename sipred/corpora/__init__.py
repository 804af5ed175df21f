"""Tables of trials: Clarity's corpora, users' own, and their splits. No torch."""
