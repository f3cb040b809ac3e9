"""Detectors, the supervised reader and their metrics. A higher score means more OOD."""
