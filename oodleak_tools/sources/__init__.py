"""Raw images and texts, wherever they lie."""
