"""Captions chosen for the benchmarks' CIDEr, by means that the product does without."""
