"""Training the cover head from masks, collages and the labelled tiles' tenths."""
