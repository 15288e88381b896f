"""From tunes to a dataset of prompt and target pairs."""
