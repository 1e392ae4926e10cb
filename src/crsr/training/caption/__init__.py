"""Training the caption head that learns a dataset's own way of writing."""
