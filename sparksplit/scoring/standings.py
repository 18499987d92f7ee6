"""Findings as the numbers that users see, and the order that they give."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparksplit.model.errors import SparksplitError, nearest
from sparksplit.model.findings import Finding, Measures
from sparksplit.model.limits import TIE
from sparksplit.model.options import Options
from sparksplit.model.tables import MASS, ROWS, Bins, Totals
from sparksplit.model.values import value_text
from sparksplit.scoring.flags import general_flags
from sparksplit.scoring.impurity import CRITERIA, ENTROPY
from sparksplit.scoring.tails import log_q_values, probability

Z_95 = 1.96


@dataclass(frozen=True)
class Standing:
    """One feature's measures. docs/measures.md defines each."""

    score: float = 0.0
    gain: float = 0.0
    gain_bound: float | None = None
    exact: bool = False
    gain_ratio: float = 0.0
    p_value: float = 1.0
    q_value: float = 1.0
    log10_p_value: float = 0.0
    luck: float = 0.0
    gain_low: float = 0.0
    gain_high: float = 0.0
    standard_error: float = 0.0
    information: float = 0.0
    symmetrical_uncertainty: float = 0.0
    impurity_removed: float = 0.0
    chi_square: float = 0.0
    cramers_v: float = 0.0
    information_value: float = 0.0
    coverage: float = 0.0


def positive_class(totals: Totals, wanted: Any) -> Any:
    """The class that rates refer to: the one asked for, or else the rarest (the last, on a tie)."""
    if wanted is None:
        return totals.classes[len(totals.classes) - 1 - int(totals.cells[ROWS, ::-1].argmin())]
    names = [value_text(value) for value in totals.classes]
    for value, name in zip(totals.classes, names, strict=True):
        if value == wanted or name == value_text(wanted):
            return value
    raise SparksplitError(f"positive is {wanted!r}, which is not a class of the label. {nearest(wanted, names)}")


def standings(findings: Mapping[str, Finding], totals: Totals, options: Options, positive: Any) -> dict[str, Standing]:
    """Best first. `findings` come in the order of the columns, which settles ties."""
    log_q = log_q_values(np.array([finding.log_p for finding in findings.values()]))
    measured = {
        name: _standing(finding, float(q), totals, options, positive)
        for (name, finding), q in zip(findings.items(), log_q, strict=True)
    }
    by_evidence = options.rank_by in ("p_value", "q_value")
    values = [-one.log10_p_value if by_evidence else getattr(one, options.rank_by) for one in measured.values()]
    tiers = [(is_passed_over(finding, options), finding.division is None) for finding in findings.values()]
    names = list(measured)
    return {names[place]: measured[names[place]] for place in _best_first(values, tiers)}


def is_passed_over(finding: Finding, options: Options) -> bool:
    return options.rank_by in ("score", "information") and "id_like" in finding.flags


def _best_first(values: Sequence[float], tiers: Sequence[tuple[bool, bool]]) -> list[int]:
    levels, level = {}, math.inf
    for place in sorted(range(len(values)), key=lambda place: -values[place]):
        level = level if values[place] >= level - TIE else values[place]
        levels[place] = level
    return sorted(levels, key=lambda place: (tiers[place], -levels[place], place))


def _standing(finding: Finding, log_q: float, totals: Totals, options: Options, positive: Any) -> Standing:
    mass, effect, gain = finding.totals[MASS], totals.design_effect, finding.gain
    impurity = CRITERIA[options.criterion].impurity(mass)
    luck = min(finding.luck * effect, impurity)
    measures = finding.division.measures if finding.division else Measures()
    error = measures.standard_error * math.sqrt(effect)
    under_mdl = options.split == "multiway" and isinstance(finding.table, Bins)
    classes, per_class = finding.table.classes, finding.information_values
    return Standing(
        score=_snapped(gain - luck),
        gain=gain,
        gain_bound=None if under_mdl else gain + _snapped(max(finding.bound - gain, 0.0)),
        exact=finding.every_value_seen if under_mdl else finding.bound <= gain + TIE,
        gain_ratio=measures.gain_ratio,
        p_value=probability(finding.log_p),
        q_value=probability(log_q),
        log10_p_value=float(finding.log_p / math.log(10)),
        luck=luck,
        gain_low=max(gain - luck - Z_95 * error, 0.0),
        gain_high=max(min(gain + Z_95 * error, impurity), gain),
        standard_error=error,
        information=_snapped(finding.information - min(finding.information_luck * effect, ENTROPY.impurity(mass))),
        symmetrical_uncertainty=measures.symmetrical_uncertainty,
        impurity_removed=min(gain / impurity, 1.0) if gain else 0.0,
        chi_square=measures.chi_square,
        cramers_v=measures.cramers_v,
        information_value=float(per_class[classes.index(positive)])
        if per_class is not None and positive in classes
        else 0.0,
        coverage=float(finding.totals[ROWS].sum() / totals.rows),
    )


def _snapped(value: float) -> float:
    return 0.0 if abs(value) <= TIE else float(value)


def allowed_shortfall(finding: Finding, options: Options) -> float:
    """How far the gain may lie below its bound."""
    return options.tolerance * min(1.0, CRITERIA[options.criterion].impurity(finding.totals[MASS]))


def flags_with_reasons(finding: Finding, standing: Standing, options: Options) -> dict[str, str]:
    flags = general_flags(finding) | finding.flags
    if finding.ceilings is not None and finding.bound > finding.cut_gain + allowed_shortfall(finding, options):
        flags["approximate"] = (
            f"a cut inside one of its bins could gain up to {finding.bound:.4f}; it had no second look"
        )
    if standing.coverage < 1 and "input_changed" not in flags:
        flags["partial"] = f"it is scored on the {standing.coverage:.1%} of rows that were counted with it"
    return flags
