"""ABC in and out, and the import of other formats."""
