"""The paper's studies, and the comparison of detectors."""
