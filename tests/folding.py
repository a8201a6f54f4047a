"""The plain definition of a folded input, to which the compiler and the runtime are held."""

import numpy as np


def folded_values(fold, values):
    """Both are (sample, channel, row, column)."""
    steps = fold.steps
    spans = [(size - 1) * step + 1 for size, step in zip(fold.folded_size, steps, strict=True)]
    (top, left), (dy, dx) = fold.window.pads[:2], fold.window.dilation
    down, across = fold.factors
    bottom = max(0, spans[0] + (down - 1) * dy - top - values.shape[2])
    right = max(0, spans[1] + (across - 1) * dx - left - values.shape[3])
    zero = np.reshape(fold.zero_points, (-1, 1, 1))
    padded = np.pad(values - zero, ((0, 0), (0, 0), (top, bottom), (left, right))) + zero
    taps = [
        padded[:, :, y * dy :, x * dx :][:, :, : spans[0] : steps[0], : spans[1] : steps[1]]
        for y in range(down)
        for x in range(across)
    ]
    return np.concatenate(taps, axis=1)
