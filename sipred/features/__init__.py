"""What predictors are given: modulation maps, neurograms, transcripts."""
