import torch
from torch import nn

import memq


class GRUNet(memq.QNetwork):
    def __init__(self, settings, frame_shape, actions):
        super().__init__()
        self.encoder = memq.Encoder(settings, frame_shape)
        self.embed = nn.Linear(self.encoder.features, settings.units)
        self.gru = nn.GRUCell(settings.units, settings.units)
        self.q = nn.Linear(settings.units, actions)

    def encode(self, frames):
        return self.embed(self.encoder(frames)).relu()

    def initial_state(self, batch):
        return (self.zeros(batch, self.gru.hidden_size),)

    def advance(self, encoded, state):
        hidden = self.gru(encoded, state[0])
        return hidden, (hidden,)

    def head(self, features):
        with torch.autocast(features.device.type, enabled=False):  # bf16 blurs close Q-values
            return self.q(features.float())
