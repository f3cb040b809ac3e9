"""What every other part leans on: errors, wording, progress, the cache, paths and whole-file writes."""
