"""The prioritized replay buffer. It imports neither PyTorch nor Ray."""
