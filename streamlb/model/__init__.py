"""Definition 1: algorithms whose state is held to s bits."""
