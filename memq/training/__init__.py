"""One training run, without Ray: builder, loop, runner and resume rules."""
