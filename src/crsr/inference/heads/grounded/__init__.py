"""Captions that name only what the tags head is sure of."""
