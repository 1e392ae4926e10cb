"""A backbone's own tokenizer."""

from collections.abc import Sequence

from tokenizers import Tokenizer

from crsr.errors import InputError
from crsr.inference.clip import TOKENIZER, Backbone


class ClipTokenizer:
    def __init__(self, backbone: Backbone) -> None:
        self._length = backbone.architecture().context_length
        path = backbone.file(TOKENIZER)
        try:
            self._tokenizer = Tokenizer.from_file(str(path)).compile()
        except ValueError as error:
            raise InputError(path, f"damaged ({error}); delete it and run again") from error

    def __call__(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text with its end token, cut to the length that the backbone can read."""
        ids = (self._tokenizer.encode(text).ids for text in texts)
        return [[*tokens[:-1][: self._length - 1], tokens[-1]] for tokens in ids]
