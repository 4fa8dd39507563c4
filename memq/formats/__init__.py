"""Map files: YAML task files, the paper's directory format, and archives."""
