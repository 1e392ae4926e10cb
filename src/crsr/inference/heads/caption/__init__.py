"""Captions in the style of the datasets that a model was trained on."""
