"""Keeps numpy's temporary arrays in memory that the process already has."""

from __future__ import annotations

from functools import cache

import numpy as np

_BLOCK_BYTES = 31 * 2**20  # glibc learns from blocks of up to 32 MB


@cache
def reuse_freed_memory() -> None:
    """glibc hands memory back to the system once twice the largest block it has seen is free.

    In a new process that happens after every column, and each page then has to be faulted in again. One large block,
    which is never touched, prevents it. Other allocators ignore it.
    """
    np.empty(_BLOCK_BYTES, np.uint8)
