"""Training the caption head that names only what is sure."""
