"""Music as model tokens, and what each token means in time and pitch."""
