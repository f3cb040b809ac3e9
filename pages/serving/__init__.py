"""The server around the pages: who may do what, and how long their files are kept."""
