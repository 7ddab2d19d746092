"""One autoencoder with its input scaling, and its file."""

import zipfile
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from nad_agent.errors import NadError

FORMAT_VERSION = 1
_LEAST_SPAN = 1e-4  # a narrower column is constant, and stretching it would only magnify rounding


class Autoencoder(nn.Module):
    """ReLU layers with a sigmoid at the bottleneck and at the output.

    `widths` runs from the input to the bottleneck, which has one unit per class. With `squashed`
    the class scores are taken after the bottleneck's sigmoid, as in the paper. No probability can
    then pass 0.73, so the product takes them before it.
    """

    low: Tensor
    span: Tensor

    def __init__(self, widths: Sequence[int], *, squashed: bool) -> None:
        super().__init__()
        self.widths = tuple(widths)
        self.squashed = squashed
        self.encoder = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(widths))
        self.decoder = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(widths[::-1]))
        self.register_buffer("low", torch.zeros(widths[0]))
        self.register_buffer("span", torch.ones(widths[0]))

    def fit_scaling(self, rows: ArrayLike) -> None:
        self.low, high = signed_log(rows).aminmax(dim=0)
        self.span = torch.where(high - self.low < _LEAST_SPAN, 1.0, high - self.low)

    def scale(self, rows: ArrayLike) -> Tensor:
        """Raw rows on a logarithmic scale, cut to the range that `fit_scaling` saw, as 0 to 1."""
        return ((signed_log(rows) - self.low) / self.span).clamp(0, 1)

    def encode(self, scaled: Tensor) -> tuple[list[Tensor], Tensor]:
        """Each encoder layer's output, and the class scores."""
        *hidden, bottleneck = self.encoder
        outputs = [scaled]
        for layer in hidden:
            outputs.append(layer(outputs[-1]).relu())
        scores = bottleneck(outputs[-1])
        code = scores.sigmoid()
        return [*outputs[1:], code], code if self.squashed else scores

    def decode(self, code: Tensor) -> Tensor:
        *hidden, last = self.decoder
        for layer in hidden:
            code = layer(code).relu()
        return torch.sigmoid(last(code))

    def predict_proba(self, rows: ArrayLike) -> NDArray[np.float32]:
        """Class probabilities of raw rows."""
        with torch.no_grad():
            return self.encode(self.scale(rows))[1].softmax(dim=1).numpy()

    def save(self, path: Path) -> None:
        """Write plain arrays as .npz. Equal models give equal bytes."""
        arrays = {name: tensor.numpy() for name, tensor in self.state_dict().items()}
        with path.open("wb") as file:
            np.savez(
                file, format=FORMAT_VERSION, widths=self.widths, squashed=self.squashed, **arrays
            )

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            if (version := int(arrays.pop("format"))) != FORMAT_VERSION:
                raise NadError(f"{path} has format {version}; this version reads {FORMAT_VERSION}")
            with torch.device("meta"):  # no memory is taken on the word of `widths` alone
                model = cls(arrays.pop("widths").tolist(), squashed=bool(arrays.pop("squashed")))
            state = {name: torch.tensor(array).float() for name, array in arrays.items()}
            model.load_state_dict(state, assign=True)
        except OSError as error:
            raise NadError(f"cannot read {path}: {error.strerror}") from error
        except (zipfile.BadZipFile, LookupError, TypeError, ValueError, RuntimeError) as error:
            raise NadError(f"{path} is damaged, or not an autoencoder's weights") from error
        return model


def signed_log(rows: ArrayLike) -> Tensor:
    values = torch.tensor(np.ascontiguousarray(rows, np.float32))
    return values.sign() * (1 + values.abs()).log()  # not log1p, which ONNX lacks
