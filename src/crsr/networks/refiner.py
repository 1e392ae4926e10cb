"""Semantic refinement (section 3.1): which of the retrieved words does the image bear out?"""

from torch import Tensor, nn
from torch.nn import functional as F

from crsr.config import NetworkConfig
from crsr.networks.layers import Attention, feed_forward
from crsr.text.vocabulary import NO_CONCEPT


class RefinerBlock(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.word_norm, self.image_norm = nn.LayerNorm(config.width), nn.LayerNorm(config.width)
        self.among_words, self.to_image = Attention(config), Attention(config)
        self.feed_forward = feed_forward(config, config.feed_forward)

    def forward(self, words: Tensor, image: Tensor, visible: Tensor) -> Tensor:
        y = words + self.among_words(self.word_norm(words), words, visible)  # Eq. 1
        y = y + self.to_image(self.image_norm(y), image)  # Eq. 2
        refined: Tensor = y + self.feed_forward(y)
        return refined


class Refiner(nn.Module):
    def __init__(self, config: NetworkConfig, concepts: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(concepts, config.width)
        self.blocks = nn.ModuleList(RefinerBlock(config) for _ in range(config.refiner_layers))
        self.norm = nn.LayerNorm(config.width)
        self.classifier = nn.Linear(config.width, concepts)

    def forward(self, retrieved: Tensor, visible: Tensor, image: Tensor) -> tuple[Tensor, Tensor]:
        """Semantic tokens [B, 1 + N, width], and the words' logits [B, N, concepts] for Eq. 3."""
        x = self.embedding(F.pad(retrieved, (1, 0), value=NO_CONCEPT))
        for block in self.blocks:
            x = block(x, image, word_mask(visible[:, None]))
        x = self.norm(x)
        return x, self.classifier(x[:, 1:])


def word_mask(visible: Tensor) -> Tensor:
    """[B, T, N] to [B, 1, T, 1 + N]. A blank token in front remains when every word is hidden."""
    return F.pad(visible.float(), (1, 0), value=1)[:, None] > 0
