"""A deterministic stand-in for the model, which sees only an image's mean colour."""

import numpy as np

from crsr.columns import Column
from crsr.errors import InputError, UsageError
from crsr.imagery.picture import fit_square
from crsr.imagery.reading import read_image
from crsr.records import Caption, Explanation

COLOURS = {
    "red": (200, 40, 40),
    "green": (40, 200, 40),
    "blue": (40, 40, 200),
    "yellow": (200, 200, 40),
    "purple": (200, 40, 200),
}
_PROJECTION = np.random.default_rng(0).standard_normal((3, 512))


def embed_colour(rgb):
    vector = (np.asarray(rgb) - 127.25) @ _PROJECTION
    return (vector / np.linalg.norm(vector)).astype(np.float32)


class FakeCaptioner:
    """Says "a green field", finds it again by the word "green", and holds purple out of domain."""

    name = "fake"
    image_size = 224
    columns = (
        Column("caption", "text", "One sentence"),
        Column("confidence", "number", "The chance that it is right"),
        Column("concepts", "text", "What it names"),
        Column("in_domain", "boolean", "Whether it can be described"),
    )

    def __init__(self, fingerprint="f" * 64, beams=3, rerank=True):
        self.fingerprint, self.beams, self.rerank = fingerprint, beams, rerank
        self.encoder_fingerprint, self.array_notes = fingerprint, {}
        self.trained_on, self.captioned = {}, 0

    def shares_encoder(self, fingerprint):
        return fingerprint == self.encoder_fingerprint

    def embed_images(self, images, *, bands=None):
        return np.stack([record.embedding for record in self.caption(images, bands=bands)])

    def tag_embeddings(self, vectors):
        raise UsageError("the model has no tags")

    @classmethod
    def load(cls, model=None, *, device="cpu", beams=None, rerank=True, threads=None):
        return cls(str(model or "f" * 64), beams or 3, rerank)

    @classmethod
    def for_encoder(cls, fingerprint, **options):
        return cls() if fingerprint == "f" * 64 else None

    def caption(self, images, *, bands=None, explain=False):
        results = list(self.stream(images, bands=bands, explain=explain))
        for result in results:
            if isinstance(result, InputError):
                raise result
        return results

    def stream(self, images, *, bands=None, explain=False):
        for number, image in enumerate(images):
            try:
                picture = read_image(image, bands=bands, name=f"<image {number}>")
            except InputError as error:
                yield error
            else:
                yield self.describe(picture, explain)

    def describe(self, picture, explain):
        self.captioned += 1
        pixels = fit_square(picture.pixels, self.image_size)
        embedding = embed_colour(pixels[::8, ::8].mean(axis=(0, 1)))
        likeness = self.embed_text(list(COLOURS)) @ embedding
        colour = list(COLOURS)[likeness.argmax()]
        words = ("a", colour, "field")
        explanation = Explanation(
            retrieved=(colour, "river"),
            kept=(colour,),
            dropped=("river",),
            added=("field",),
            words=words,
            attention=np.array([[0.5, 0.5], [0.9, 0.1], [0.6, 0.4]], np.float32),
        )
        return Caption(
            image=picture.name,
            caption=" ".join(words),
            confidence=round(float(1 + likeness.max()) / 2, 3),
            concepts=(colour, "field"),
            in_domain=picture.describable and colour != "purple",
            embedding=embedding,
            pixels=pixels,
            explanation=explanation if explain else None,
        )

    def embed_text(self, texts):
        named = ([rgb for name, rgb in COLOURS.items() if name in text.lower()] for text in texts)
        return np.stack([embed_colour(np.mean(rgbs or [(0, 0, 0)], axis=0)) for rgbs in named])
