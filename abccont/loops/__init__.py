"""Finding and generating 8-bar loops, after Han and others (2022). docs/loops.md describes both."""
