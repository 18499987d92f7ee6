"""Saved counts, windows of days, drift, and published results."""
