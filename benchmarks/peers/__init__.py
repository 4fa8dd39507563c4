"""The baselines that memq is compared with. docs/performance.md says how to install them."""
