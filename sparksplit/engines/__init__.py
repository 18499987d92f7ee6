"""Spark and in-process: the only code that knows where work runs."""
