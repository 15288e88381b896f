"""Continue music in ABC notation."""
