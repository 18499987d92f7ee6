"""What to count next: second looks, trees, feature selection."""
