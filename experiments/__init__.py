"""The sweeps behind docs/results.md, their result files, and the generator of that page."""
