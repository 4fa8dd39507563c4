"""Cameras whose frames come from Minecraft, and the view file that caches those frames."""
