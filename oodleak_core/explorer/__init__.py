"""Live sessions on a bundle or a split, which keep their costly work."""
