import numpy as np

from crsr.config import Config, with_settings
from crsr.text.vocabulary import Vocabulary
from crsr.training.caption.feature_file import FeatureFile, Image

CAPTIONS = [
    ["a plane is parked", "a plane is parked", "two planes are near a road"],
    ["green trees"],
    ["a road", "trees beside a road"],
]


def feature_file(**schedule):
    """Three kinds of image, told apart by their features. Retrieval always misses "road"."""
    words = [caption.split() for captions in CAPTIONS for caption in captions]
    vocabulary = Vocabulary().extended(words, ["plane", "planes", "road", "trees"], 1)
    images = [Image(str(i), 0, "train", 2, CAPTIONS[i % 3]) for i in range(9)]
    images += [Image(str(i), 0, "validation", 1, CAPTIONS[i % 3]) for i in range(9, 12)]
    kinds = np.repeat(np.arange(12) % 3, [image.views for image in images])
    network = {"width": 16, "heads": 2, "feed_forward": 16, "decoder_layers": 1}
    schedule = {"epochs": 4, "batch_size": 4, "warmup_steps": 2} | schedule
    config = with_settings(Config(), {"network": network, "schedule": schedule})
    retrieved = np.tile(np.array([1, 2, 4, 0], np.int16), (len(kinds), 1))
    codes = (100 * np.eye(3)[kinds]).astype(np.int8)
    return FeatureFile(config, 0, vocabulary, images, codes, np.full(3, 0.02, "f4"), retrieved)
