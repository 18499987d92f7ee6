"""Picks features one by one, from the tables of their pairs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparksplit.algorithms.candidates import Candidate
from sparksplit.algorithms.pairs import PairTables, Survey, all_pairs, pairs_between, survey
from sparksplit.algorithms.plans import Plan
from sparksplit.errors import SparksplitError
from sparksplit.limits import MAX_SELECT_FEATURES
from sparksplit.schema.cells import weight_in
from sparksplit.statistics.additive_model import AdditiveModel
from sparksplit.statistics.flags import leak_notes

_FALSE_ALARMS = 0.05  # the chance that any one useless candidate, or pair, passes for a useful one
_LEAST_TESTS = 5  # so that with very few candidates, the level is still 1%
_NEGLIGIBLE = 0.002  # of what the picks say together
_SCREENING_PICKS = 10


@dataclass(frozen=True)
class Picked:
    picks: list[Candidate]  # in order
    others: list[Candidate]
    left_out: dict[str, str]  # never candidates, with the reason
    notes: list[str]


def check_candidates(plan: Plan) -> None:
    if len(plan.features) > MAX_SELECT_FEATURES:
        raise SparksplitError(
            f"select takes at most {MAX_SELECT_FEATURES:,} features, and there are {len(plan.features):,}. Rank them "
            "first, and select among the best with features=ranking.top(1000)."
        )


def pick(plan: Plan) -> Picked:
    found, options = survey(plan), plan.options
    if not found.levels:
        return Picked([], [], found.left_out, found.notes)
    pool, notes = found.strongest(), list(found.notes)
    screened_out: list[Candidate] = []
    tables = all_pairs(plan, found, pool)
    if len(pool) < len(found.levels):
        pool, screened_out = _screened(plan, found, pool, tables)
        tables = all_pairs(plan, found, pool)
        notes.append(
            f"There are {len(found.levels):,} candidates, and room for all the pairs of {len(pool)}. Each was weighed "
            f"against the first picks, and the final ones come from the best {len(pool)}. Two features that say "
            "nothing except together may have been missed."
        )
    search = _Search(found, pool, tables, options.method)
    search.run(options.k)
    picks, others = search.picks, list(search.waiting.values())
    if options.k and options.k > len(picks):  # more than there is room for
        picks, screened_out = picks + screened_out[: options.k - len(picks)], screened_out[options.k - len(picks) :]
    leaks = leak_notes({one.name: found.levels[one.name].feature for one in picks})
    return Picked(picks, others + screened_out, found.left_out, notes + leaks)


def _screened(plan: Plan, found: Survey, pool: Sequence[str], tables: PairTables) -> tuple[list[str], list[Candidate]]:
    """The features that add most to the first picks from the pool, and the others, best first."""
    trial = _Search(found, pool, tables, plan.options.method)
    trial.run(min(_SCREENING_PICKS, len(pool) // 2))
    firsts, rest = [one.name for one in trial.picks], found.in_order(list(found.levels.keys() - set(pool)))
    against_picks = pairs_between(plan, found, firsts, rest)
    every_table = PairTables(tables.scores | against_picks.scores, tables.cells | against_picks.cells)
    search = _Search(found, list(found.levels), every_table, plan.options.method)
    for name in firsts:
        search.take(name)
    ranked = search.ranked(looks_ahead=True)
    kept = len(pool) - len(firsts)
    return found.in_order([*firsts, *(one.name for one in ranked[:kept])]), ranked[kept:]


class _Search:
    def __init__(self, found: Survey, names: Sequence[str], tables: PairTables, method: str) -> None:
        self._found, self._tables, self._method = found, tables, method
        self._places = {name: place for place, name in enumerate(names)}
        self._model = AdditiveModel([found.levels[name] for name in names], found.totals)
        self._impurity = found.totals.statistic.information.impurity(found.totals.cells)
        tests = max(len(found.levels), _LEAST_TESTS)
        log_level, self._pair_level = math.log(_FALSE_ALARMS / tests), math.log(2 * _FALSE_ALARMS / tests**2)
        self._sure_pairs = {pair: own for pair, own in tables.scores.items() if own.log_p < self._pair_level}
        self.waiting = {name: Candidate(found.levels[name], log_level) for name in names}
        self.picks: list[Candidate] = []
        self._weigh_against_model()

    def run(self, k: int | None) -> None:
        while self.waiting and len(self.picks) != k:
            best = self.ranked(looks_ahead=len(self.picks) + 1 != k)[0]
            is_worthwhile = best.adds_something and best.promise > _NEGLIGIBLE * self._explained
            if k is None and not is_worthwhile:
                return
            self.take(best.name)

    def ranked(self, looks_ahead: bool) -> list[Candidate]:
        """With `looks_ahead`, two candidates that matter together each count for half of what both would add."""
        for one in self.waiting.values():
            one.rate(self._method)
        for pair, together in self._sure_pairs.items() if looks_ahead else ():
            if pair[0] in self.waiting and pair[1] in self.waiting:
                both = sorted((self.waiting[name] for name in pair), key=lambda one: -one.merit)
                new = together.score * min(one.freshness for one in both)
                if (half := (both[0].merit + both[1].merit + new) / 2) > both[0].promise:
                    both[0].promise, both[0].partner = half, both[1].name
        return sorted(
            self.waiting.values(), key=lambda one: (not one.adds_something, not one.useful, -round(one.promise, 12))
        )

    def take(self, name: str) -> None:
        picked, layers = self.waiting.pop(name), self._found.totals.statistic.shape[0]
        self.picks.append(picked)
        own = np.diag(weight_in(picked.levels.cells))
        tables = (
            own if other == name else weight_in(self._tables.table(other, name)[:layers]) for other in self._places
        )
        self._model.add(self._places[name], list(tables))
        for other, candidate in self.waiting.items():
            together = self._tables.score(other, name)
            candidate.weigh_against(picked.levels, together, is_sure=together.log_p < self._pair_level)
        self._weigh_against_model()

    @property
    def _explained(self) -> float:
        return sum(max(one.to_model, 0.0) for one in self.picks)

    def _weigh_against_model(self) -> None:
        unexplained = 1 - self._explained / self._impurity if self._impurity else 1.0
        gains, degrees, variations = self._model.shares_left()
        for name, candidate in self.waiting.items():
            place = self._places[name]
            candidate.weigh_against_model(gains[place], degrees[place], variations[place], unexplained)
