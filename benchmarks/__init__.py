"""Benchmarks of memq against other libraries. docs/performance.md has the method and results."""
