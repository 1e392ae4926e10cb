"""The heads: each reads the encoder's output, owns its tensors and declares its columns."""

from crsr.inference.heads.base import Head
from crsr.inference.heads.caption.head import CaptionHead
from crsr.inference.heads.cover import CoverHead
from crsr.inference.heads.domain import DomainHead
from crsr.inference.heads.grounded.head import GroundedHead
from crsr.inference.heads.tags import TagsHead
from crsr.inference.heads.taught import TaughtHead

# In the order in which they run. A head may read what those before it found.
HEADS: list[type[Head]] = [DomainHead, TagsHead, CoverHead, CaptionHead, GroundedHead, TaughtHead]
