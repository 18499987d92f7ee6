"""A decision tree as plain records."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sparksplit.model.rules import Fork


@dataclass(frozen=True, eq=False)
class Node:
    counts: np.ndarray  # (layer, class)
    fork: Fork | None = None  # none in a leaf
    gain: float = 0.0
    score: float = 0.0
