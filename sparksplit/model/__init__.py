"""Plain records that every other layer shares. Nothing here imports another layer."""
