"""The actor and the learner, as plain objects. This package does not import Ray."""
