"""From an opening to a finished tune: constraints, search and ranking."""
