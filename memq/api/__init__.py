"""Training, evaluation and sweeps as functions that print nothing. The commands call these."""
