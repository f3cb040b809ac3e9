"""Backbones that make features, and the head that is trained on them."""
