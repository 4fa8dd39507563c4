"""A literal implementation of equations 1-9 of Oh et al. (2016), for comparison in tests.

It runs one episode, one step at a time, in float64. One-letter names are the paper's symbols:
e is the encoded frame, h the context, c the cell state, p the attention, o the read vector, g the
hidden layer, and m the embedding size.
"""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def relu(x):
    return np.maximum(x, 0)


def convolve(image, weight, bias):
    """Apply a 4 × 4 convolution with stride 2 and padding 1 to (height, width, channels)."""
    padded = np.pad(image, ((1, 1), (1, 1), (0, 0)))
    output = np.empty((image.shape[0] // 2, image.shape[1] // 2, len(bias)))
    for row, column in np.ndindex(output.shape[:2]):
        patch = padded[2 * row : 2 * row + 4, 2 * column : 2 * column + 4]
        output[row, column] = np.einsum("yxc,ocyx->o", patch, weight) + bias
    return output


def make_windows(frames, depth):
    """Return the last `depth` frames at each step, with black frames before the first."""
    padded = [np.zeros_like(frames[0])] * (depth - 1) + list(frames)
    return [padded[start : start + depth] for start in range(len(frames))]


class ReferenceNetwork:
    """The built-in network called `net`, with the parameters of `network`."""

    def __init__(self, net, network, settings):
        self.net = net
        self.settings = settings
        self.parameters = {
            name: tensor.detach().double().numpy() for name, tensor in network.state_dict().items()
        }

    def run(self, frames):
        """Return the Q-values and the attention, oldest first, at each step of `frames`."""
        if self.net == "dqn":
            stacks = make_windows(frames, self.settings.stack)
            encodings = [self._encode(np.concatenate(stack, axis=2)) for stack in stacks]
            return [(self._linear("q", relu(self._linear("hidden", e))), None) for e in encodings]
        if self.settings.window:
            windows = make_windows(frames, self.settings.window)
            return [self._run_from_zero_state(window)[-1] for window in windows]
        return self._run_from_zero_state(frames)

    def _get_layer(self, name):
        return self.parameters[f"{name}.weight"], self.parameters[f"{name}.bias"]

    def _linear(self, name, inputs):
        weight, bias = self._get_layer(name)
        return weight @ inputs + bias

    def _encode(self, frame):
        image = (frame.astype(float) - self.settings.pixel_mean) / self.settings.pixel_scale
        for name in ("encoder.first", "encoder.second"):
            image = relu(convolve(image, *self._get_layer(name)))
        return image.ravel()  # (1)

    def _lstm(self, projected_input, recurrent_input, c):
        gates = projected_input + self._linear("recurrent", recurrent_input)
        input_gate, forget_gate, output_gate, candidate = np.split(gates, 4)
        c = sigmoid(forget_gate) * c + sigmoid(input_gate) * np.tanh(candidate)
        return sigmoid(output_gate) * np.tanh(c), c

    def _run_from_zero_state(self, frames):
        m = self.settings.units
        memory_size = len(frames) if self.settings.memory is None else self.settings.memory
        h, c, o = np.zeros((3, m))
        encodings = []
        outputs = []
        for frame in frames:
            e = self._encode(frame)
            if self.net == "drqn":
                h, c = self._lstm(self._linear("project", relu(self._linear("hidden", e))), h, c)
                outputs.append((self._linear("q", h), None))
                continue
            w_key, w_val, w_c = np.split(self.parameters["project.weight"], [m, 2 * m])
            b_key, b_val, b_c = np.split(self.parameters["project.bias"], [m, 2 * m])
            recent = encodings[max(len(encodings) - memory_size, 0) :]
            e_matrix = np.array(recent).reshape(len(recent), len(e)).T
            m_key = w_key @ e_matrix + b_key[:, None]  # (2)
            m_val = w_val @ e_matrix + b_val[:, None]  # (3)
            if self.net == "mqn":
                h = w_c @ e + b_c  # (6)
            elif self.net == "rmqn":
                h, c = self._lstm(w_c @ e + b_c, h, c)  # (7)
            else:
                h, c = self._lstm(w_c @ e + b_c, np.concatenate([h, o]), c)  # (8)
            p = np.exp(h @ m_key) / np.exp(h @ m_key).sum()  # (4)
            o = m_val @ p  # (5)
            g = self.parameters["mix.weight"] @ h + o
            g[m // 2 :] = relu(g[m // 2 :])
            outputs.append((self._linear("q", g), p))  # (9)
            encodings.append(e)
        return outputs
