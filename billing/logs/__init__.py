"""Many requests at once: files, frames, duplicates and groups."""
