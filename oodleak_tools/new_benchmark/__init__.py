"""Make an OOD benchmark from a bundle: hold classes out, drop what would leak, audit, and write the lists."""
