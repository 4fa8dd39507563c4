"""The typed config: its schema, presets, parsing and sweep grids."""
