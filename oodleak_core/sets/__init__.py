"""Splits and bundles: what they hold, and reading and writing them."""
