"""Every X in a layer, how much of it there is, and new things from a few marks."""
