"""Renders poses to frames: the `Camera` protocol, the voxel renderer and the view cache."""
