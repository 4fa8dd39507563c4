"""The commands. Each defers its heavy imports until it runs, so that `--help` is fast."""
