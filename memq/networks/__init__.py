"""The frame encoder, the attention memory, and the five Q-networks of Oh et al. (2016)."""
