"""Run summaries, and their grouping, statistics and tables."""
