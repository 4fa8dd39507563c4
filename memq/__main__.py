"""Entry point of `python -m memq`."""

from memq.cli.main import main

main()
