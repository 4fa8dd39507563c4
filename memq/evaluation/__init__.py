"""Greedy evaluation: results, episode traces, the oracle upper bound and attention statistics."""
