"""Count tables in, splits and measures out."""
