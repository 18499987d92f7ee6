"""Data in, Arrow batches out."""
