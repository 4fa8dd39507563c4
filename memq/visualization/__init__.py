"""Map views, terminal output, videos and plots."""
