"""Finding ID content in a set of OOD images."""
