"""Where each cover is: the trunk's patches say what, and the pixels say where it ends."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

PATCH_WIDTH, LOOK_WIDTH, WIDTH, KEY_WIDTH = 96, 24, 48, 8
LEAST_SHARE = 0.1
_MEASURES = 8


class CoverNet(nn.Module):
    """Logits for a grid of cells twice as fine as the patches."""

    def __init__(self, covers: int, patch: int, side: int) -> None:
        """`patch` is the width of a patch, and `side` the number of patches along an edge."""
        super().__init__()
        self.from_patch = nn.Linear(patch, PATCH_WIDTH)
        self.from_tile = nn.Linear(2 * PATCH_WIDTH, WIDTH)
        self.meaning = nn.Linear(PATCH_WIDTH, WIDTH)
        self.dropout = nn.Dropout(0.1)
        self.from_block = nn.Linear(2 * _MEASURES, LOOK_WIDTH)
        self.look = nn.Linear(LOOK_WIDTH, WIDTH + KEY_WIDTH)
        self.reach = nn.Parameter(torch.zeros(1))
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.first = nn.Linear(WIDTH, covers)
        self.from_context = nn.Linear(4 * covers, WIDTH)
        self.second = nn.Linear(WIDTH, covers)
        self.side = side
        # Tables, since ONNX Runtime would work these out again for every image.
        cells = _centres(2 * side) * side
        self.nearness: Tensor
        self.smoothing: Tensor
        self.register_buffer("nearness", _likeness(cells, _centres(side) * side), persistent=False)
        smoothing = (_likeness(2 * cells, 2 * cells) / 3).softmax(-1).T.contiguous()
        self.register_buffer("smoothing", smoothing * (smoothing > 1e-9), persistent=False)

    def forward(self, patches: Tensor, blocks: Tensor) -> tuple[Tensor, Tensor]:
        """A first guess and the final one, each [B, cells, covers].

        `patches` are normalised, and `blocks` are from `block_statistics`.
        """
        found = self.dropout(F.gelu(self.from_patch(patches)))
        whole = self.from_tile(torch.cat([found.mean(1), found.amax(1)], dim=1))
        meaning = self.meaning(found) + whole[:, None]
        looks = _halved(F.relu(self.from_block(_measures(blocks))), 4 * self.side)
        both = self.look(looks)
        look, keys = both[..., :WIDTH], both[..., WIDTH:]
        hidden = self.mix(F.relu(look + self._sources(keys) @ meaning))
        first = self.first(F.relu(hidden))
        hidden = hidden + self.from_context(self._context(first.softmax(-1), keys))
        return first, first + self.second(F.relu(hidden))

    def shares(self, patches: Tensor, blocks: Tensor) -> Tensor:
        """[B, cells, covers], from the trunk's own patches."""
        return decided(self(normalised(patches), blocks)[1])

    def _sources(self, keys: Tensor) -> Tensor:
        """[B, cells, patches]: a cell takes its meaning from near patches that look like it."""
        nearness = self.nearness * self.reach.exp()
        return (_likeness(keys, _halved(keys, 2 * self.side)) + nearness).softmax(-1)

    def _context(self, shares: Tensor, keys: Tensor) -> Tensor:
        """The first guess here, nearby and overall, and how like each cover's cells a cell is."""
        total = shares.sum(1, keepdim=True)
        typical = (shares / (total + 0.1)).mT @ keys
        like = (_likeness(keys, typical) - keys.square().sum(-1, keepdim=True)).exp()
        nearby = (shares.mT @ self.smoothing).mT
        overall = (total / shares.shape[1]).expand_as(shares)
        return torch.cat([shares, nearby, overall, like], dim=-1)


def normalised(patches: Tensor) -> Tensor:
    return F.layer_norm(patches.float(), patches.shape[-1:])


def decided(logits: Tensor) -> Tensor:
    """Shares without the faint doubts that would add up to hectares over a large scene."""
    shares = logits.softmax(-1)
    kept = shares * (shares >= LEAST_SHARE)
    return kept / kept.sum(-1, keepdim=True)


def _measures(blocks: Tensor) -> Tensor:
    """Brightness, hue and texture near unit size: as they are, and against the tile's mean."""
    red, green, blue, fine, coarse = blocks.flatten(1, 2).float().mT.unbind(1)
    r, g, b = ((band + 8).log() for band in (red, green, blue))
    rough = [(fine + 0.3).log() - 1.3, (coarse + 0.5).log() - 2]
    linear = [(red + green + blue) / 150 - 2, (red - green) / 15, (blue - green) / 15]
    measures = torch.stack([2 * g - 9, 8 * (r - g), 8 * (b - g), *rough, *linear], dim=1)
    return torch.cat([measures, 2 * (measures - measures.mean(2, keepdim=True))], dim=1).mT


def _halved(cells: Tensor, side: int) -> Tensor:
    """The means of each two by two of [B, side * side, width]."""
    width = cells.shape[-1]
    upper, lower = cells.reshape(-1, 2, side * width).unbind(1)
    left, right = (upper + lower).reshape(-1, side * side // 4, 2, width).unbind(2)
    return (left + right) / 4


def _centres(side: int) -> Tensor:
    steps = (torch.arange(side) + 0.5) / side
    return torch.stack(torch.meshgrid(steps, steps, indexing="ij"), dim=-1).flatten(0, 1)


def _likeness(these: Tensor, those: Tensor) -> Tensor:
    """Minus the squared distance, but for each row's own square, which a softmax ignores."""
    return 2 * these @ those.mT - those.square().sum(-1).unsqueeze(-2)
