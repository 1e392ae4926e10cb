"""The whole captioning network: mapper, refiner and decoder, in the variants of Table 4."""

from collections.abc import Iterable, Sequence
from itertools import chain

import torch
from torch import Tensor, nn

from crsr.config import NetworkConfig
from crsr.networks.decoder import Decoder, Memory
from crsr.networks.layers import KeysValues
from crsr.networks.mapper import Mapper
from crsr.networks.refiner import Refiner, word_mask
from crsr.text.vocabulary import NO_CONCEPT, Vocabulary


class CaptionNetwork(nn.Module):
    def __init__(self, config: NetworkConfig, features: int, vocabulary: Vocabulary) -> None:
        super().__init__()
        parts = set(config.variant.split("+"))
        self.config, self.concepts = config, len(vocabulary.concepts)
        self.dropout = nn.Dropout(config.feature_dropout)
        queries = config.queries if "mq" in parts else 0
        has_mapper, has_refiner = bool(parts & {"m", "mq"}), "sr" in parts
        self.mapper = Mapper(config, features, self.concepts, queries) if has_mapper else None
        self.refiner = Refiner(config, self.concepts) if has_refiner else None
        needs_vector = not has_mapper or (has_refiner and config.refiner_attends_to == "vector")
        self.vector = nn.Linear(features, config.width) if needs_vector else None
        self.decoder = Decoder(config, len(vocabulary.words), semantic=has_refiner)

    def encode(
        self, features: Tensor, retrieved: Tensor, visible: Tensor
    ) -> tuple[Tensor, Tensor, list[Memory]]:
        """The refiner's logits, the queries' logits and the decoder's memory.

        A variant without a refiner or without queries has logits of length 0 for them.
        """
        features = self.dropout(features)
        word_logits = query_logits = features.new_zeros(features.shape[0], 0, self.concepts)
        vector = self.vector(features)[:, None] if self.vector else None
        visual = semantic = vector
        if self.mapper:
            visual, query_logits = self.mapper(features)
        assert visual is not None
        if self.refiner:
            image = visual if vector is None else vector
            semantic, word_logits = self.refiner(retrieved, visible, image)
        memory = self.decoder.remember(visual, visual if semantic is None else semantic)
        return word_logits, query_logits, memory

    def forward(
        self,
        features: Tensor,  # [B, features]
        retrieved: Tensor,  # [B, N]
        visible: Tensor,  # [B, N]
        tokens: Tensor,  # [B, T]
        descendants: Tensor,  # [B, T]
        visible_to_token: Tensor,  # [B, T, N]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Teacher forcing, for all of an image's captions at once.

        They are a tree, in which each token is followed by its descendants and sees its ancestors.
        """
        word_logits, query_logits, memory = self.encode(features, retrieved, visible)
        order = torch.arange(tokens.shape[1], device=tokens.device)
        gaps = order[:, None] - order
        ancestors = (gaps >= 0) & (gaps <= descendants[:, None])  # [B, T, T]
        positions, words = ancestors.sum(-1) - 1, word_mask(visible_to_token)
        logits, _, _ = self.decoder(tokens, positions, memory, words, ancestors[:, None])
        return word_logits, query_logits, logits

    def prepare(self, features: Tensor, retrieved: Tensor) -> list[Tensor]:
        """Inference: the refiner's and the queries' probabilities, then what `step` takes."""
        visible = retrieved != NO_CONCEPT
        word_logits, query_logits, memory = self.encode(features, retrieved, visible)
        mask = word_mask(visible[:, None])
        return [word_logits.softmax(-1), query_logits.softmax(-1), mask, *_flat(chain(*memory))]

    def step(
        self, tokens: Tensor, position: Tensor, owners: Tensor, parents: Tensor, *state: Tensor
    ) -> list[Tensor]:
        """Inference: one more word for each beam. Log-probabilities, attention, then the cache.

        `state` is the memory from `prepare`, indexed by `owners`, then the last cache,
        indexed by `parents`.
        """
        split = len(state) - 2 * self.config.decoder_layers
        visible, *memory = _rows(state[:split], owners)
        past = _paired(_rows(state[split:], parents))
        pairs, step = _paired(memory), 2 if self.refiner else 1
        by_block = [Memory(*pairs[i : i + step]) for i in range(0, len(pairs), step)]
        logits, cache, attention = self.decoder(
            tokens[:, None], position, by_block, visible, past=past
        )
        return [logits[:, 0].float().log_softmax(-1), attention[:, 0], *_flat(cache)]


def _flat(pairs: Iterable[KeysValues | None]) -> list[Tensor]:
    """An ONNX graph takes and gives only a flat list of tensors."""
    return [tensor for pair in pairs for tensor in pair or ()]


def _paired(tensors: Sequence[Tensor]) -> list[KeysValues]:
    return [*map(KeysValues, tensors[::2], tensors[1::2])]


def _rows(tensors: Sequence[Tensor], index: Tensor) -> list[Tensor]:
    return [tensor.index_select(0, index) for tensor in tensors]
