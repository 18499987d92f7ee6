"""Colours of classes, the same in every chart and drawing of one result."""

from __future__ import annotations

import numpy as np

from sparksplit.reports.summaries import LabelSummary
from sparksplit.schema.values import Value

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#d55e00", "#0072b2", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#f0e442")
OTHER = "#999999"


_SCALE = np.array([(0, 90, 160), (120, 185, 230), (245, 200, 110), (200, 70, 0)])  # from low to high


def class_colours(label: LabelSummary) -> dict[Value, str]:
    """Ordered classes take one scale. Otherwise the positive and the largest get colours, and the rest `OTHER`."""
    if label.order:
        places, stops = np.linspace(0, 1, len(label.order)), np.linspace(0, 1, len(_SCALE))
        shades = np.column_stack([np.interp(places, stops, channel) for channel in _SCALE.T]).round().astype(np.uint8)
        return {name: f"#{shade.tobytes().hex()}" for name, shade in zip(label.order, shades, strict=True)}
    # With many classes the rarest would be invisible.
    sizes, first = label.class_weights, label.positive if len(label.classes) <= len(COLOURS) else None
    largest = sorted(sizes, key=lambda name: (name != first, -sizes[name]))
    return dict(zip(largest, COLOURS, strict=False))
