"""Pretrained models as functions from examples to features."""
