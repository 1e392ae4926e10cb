"""What a layer says of each tile: the tags' probabilities, and where in it each cover lies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from crsr.errors import InputError, UsageError
from crsr.finding.arrays import Ints
from crsr.finding.painting import Values
from crsr.maps.layer import Layer
from crsr.maps.search import captioner_for, check_model

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner

_BLOCK = 16_384  # rows that are widened to floats at once


@dataclass(frozen=True, eq=False)
class Tags:
    """The probability of each tag in each tile, judged from that tile alone."""

    names: list[str]
    levels: NDArray[np.uint8]
    """[tiles, names]: probabilities times 255. They are 0 in a tile that is out of domain."""

    @classmethod
    def of(cls, layer: Layer, captioner: "Captioner | None" = None) -> "Tags":
        """Those that the layer stores, or else those that a model reads from its vectors.

        Raises InputError if it stores none, and no model at hand can read them.
        """
        if "tags" in layer.array_notes:
            return cls(list(layer.array_notes["tags"]["names"]), layer.array("tags"))
        if layer not in _FROM_VECTORS:
            _FROM_VECTORS[layer] = cls._from_vectors(layer, captioner or captioner_for(layer))
        return _FROM_VECTORS[layer]

    @classmethod
    def _from_vectors(cls, layer: Layer, captioner: "Captioner") -> "Tags":
        check_model(layer, captioner)
        blocks, described = [], described_tiles(layer)
        for rows in np.array_split(np.arange(len(layer)), len(layer) // _BLOCK + 1):
            try:  # An empty layer still needs the names, so the model is given a row.
                vectors = vectors_of(layer, rows) if len(rows) else _one_vector(layer)
                names, probabilities = captioner.tag_embeddings(vectors)
            except UsageError as error:
                raise InputError(
                    layer.path,
                    f"has no tags, and {error}; map the scenes again with the default model, or "
                    "teach the thing with --examples",
                ) from error
            levels = np.rint(255 * probabilities[: len(rows)] * described[rows, None])
            blocks.append(levels.astype(np.uint8))
        return cls(list(names), np.concatenate(blocks))

    def any_of(self, names: Sequence[str]) -> Values:
        """For each tile, the probability of the likeliest of those of `names` that are known."""
        levels = np.zeros(len(self.levels), np.uint8)
        for name in set(names).intersection(self.names):
            np.maximum(levels, self.levels[:, self.names.index(name)], out=levels)
        return np.asarray(levels / np.float32(255), np.float32)


_FROM_VECTORS = WeakKeyDictionary[Layer, Tags]()


@dataclass(frozen=True, eq=False)
class Covers:
    """The share of each cover in each cell of a grid over each tile."""

    names: list[str]
    levels: NDArray[np.uint8]
    """[tiles, side, side, names]: shares times 255, from the top left of the tile's picture."""

    @classmethod
    def of(cls, layer: Layer) -> "Covers | None":
        """None if the layer's model had no cover head."""
        if (notes := layer.array_notes.get("cover")) is None:
            return None
        shape = len(layer), notes["side"], notes["side"], len(notes["names"])
        return cls(list(notes["names"]), layer.array("cover").reshape(shape))

    @property
    def side(self) -> int:
        return int(self.levels.shape[1])

    def levels_of(self, names: Sequence[str], rows: Ints, halved: bool) -> NDArray[np.uint8]:
        """[rows, side, side]: those of `names` together. If `halved`, four cells make one."""
        first, *others = (self.levels[..., self.names.index(name)][rows] for name in names)
        levels = sum(others, first.astype(np.uint16))
        if halved:
            levels = levels[:, ::2] + levels[:, 1::2]
            levels = (levels[..., ::2] + levels[..., 1::2] + 2) // 4
        return levels.clip(max=255).astype(np.uint8)

    def means(self) -> Values:
        """[tiles, names]: each cover's share of the whole tile."""
        cells = self.levels.reshape(len(self.levels), self.side**2, len(self.names))
        sums: Values = np.einsum("tcn->tn", cells, dtype=np.float32)
        return sums / np.float32(255 * self.side**2)


def described_tiles(layer: Layer) -> NDArray[np.bool_]:
    """Whether each tile is in the model's domain."""
    described: NDArray[np.bool_] = layer.column("in_domain", "boolean").fill_null(True).to_numpy()
    return described


def vectors_of(layer: Layer, rows: Ints) -> Values:
    """Some tiles' unit vectors."""
    return layer.embeddings.codes[rows] * layer.embeddings.scales[rows, None]


def _one_vector(layer: Layer) -> Values:
    return np.eye(1, layer.embeddings.codes.shape[1], dtype=np.float32)
