"""Fitting the weights of the change score: `python -m crsr.change.training`."""
