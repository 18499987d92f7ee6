"""The nightly run: count the day, save it, check it, rank the window and publish."""
