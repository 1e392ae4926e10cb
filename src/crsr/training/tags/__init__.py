"""Training the tags head from labelled tiles."""
