"""Training the encoder: views of images, the frozen trunk's cache, and tuning the top."""
