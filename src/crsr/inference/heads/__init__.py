"""The heads: each reads the encoder's output, owns its tensors and declares its columns."""

from crsr.inference.heads.base import Head
from crsr.inference.heads.caption.head import CaptionHead
from crsr.inference.heads.domain import DomainHead

# In the order in which they run. A head may read what those before it found.
HEADS: list[type[Head]] = [DomainHead, CaptionHead]
