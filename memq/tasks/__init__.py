"""Tasks: the `Task` interface, its registry, and a module for each family of tasks."""
