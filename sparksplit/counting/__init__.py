"""Arrow batches in, count tables out; and merging them."""
