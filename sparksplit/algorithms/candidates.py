"""What `select` knows about a feature, and the merit that each method gives it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from statistics import fmean

from sparksplit.schema.cells import ratio
from sparksplit.statistics.interactions import PairScore
from sparksplit.statistics.levels import Levels
from sparksplit.statistics.tails import log_chi_square_tail

_REDUNDANT_BELOW, _OVERLAPPING_BELOW = 0.25, 0.75  # of a feature's own information
_WITHIN_LEVELS = 0.1  # a flexible model finds more in a strong feature than its few levels show
_LIKELY = math.log(0.01)
_LUCKS = 3  # a gain within a few times its luck cannot show how much of it the picks took
_COPY_BELOW = 1e-3  # of its own variation
_LEAST_UNEXPLAINED = 0.1  # the picks' merits are too rough to tell any less


@dataclass(eq=False)
class Candidate:
    """All less luck: in bits, or in shares of a numeric label's variance."""

    levels: Levels
    log_level: float  # that a p-value must be below
    given: dict[str, float] = field(default_factory=dict)  # what it says of the label once each pick is known
    shared: dict[str, float] = field(default_factory=dict)  # what it says of each pick
    interactions: dict[str, float] = field(default_factory=dict)  # with each pick, where one is likely
    interacts_with: list[str] = field(default_factory=list)  # the picks with which that is beyond noise
    to_model: float = 0.0  # what it adds to the additive model of all the picks
    improves_model: bool = False  # beyond noise
    novelty: float = 1.0  # the share of its own variation that the picks do not give
    freshness: float = 1.0  # the share of an interaction of its that is new: much merely stands in for the picks
    merit: float = 0.0
    promise: float = 0.0  # its merit, or half of that with its `partner`
    partner: str | None = None

    @property
    def name(self) -> str:
        return self.levels.name

    @property
    def alone(self) -> float:
        return self.levels.information

    @property
    def significant(self) -> bool:
        return self.levels.feature.log_p < self.log_level

    @property
    def adds(self) -> float:
        return min(self.given.values(), default=self.alone)

    @property
    def overlaps(self) -> str | None:
        """The pick that leaves it least to add, if that takes a good part of its information."""
        if self.given and self.adds < _OVERLAPPING_BELOW * self.alone:
            return min(self.given, key=self.given.__getitem__)
        return None

    @property
    def redundant(self) -> bool:
        return self.significant and self.adds < _REDUNDANT_BELOW * self.alone

    @property
    def adds_something(self) -> bool:
        """Beyond noise, to all the picks together."""
        return self.novelty > _COPY_BELOW and bool(self.improves_model or self.interacts_with or self.partner)

    @property
    def useful(self) -> bool:
        """It says something beyond noise, and is not a mere copy of the picks."""
        return self.adds_something or (self.significant and self.novelty > _COPY_BELOW)

    def weigh_against(self, pick: Levels, together: PairScore, is_sure: bool) -> None:
        additive = self._less_luck(max(together.additive - pick.gain, 0.0), self.levels.luck)
        self.given[pick.name] = additive + together.score
        self.shared[pick.name] = pick.feature.statistic.information_of_bits(together.shared)
        if is_sure or together.log_p < _LIKELY:
            self.interactions[pick.name] = together.score
        if is_sure:
            self.interacts_with.append(pick.name)

    def weigh_against_model(self, gain_share: float, degrees_share: float, novelty: float, unexplained: float) -> None:
        own, noise = self.levels, max(unexplained, _LEAST_UNEXPLAINED)
        gain, self.novelty = own.gain * gain_share, novelty
        self.to_model = self._less_luck(gain, own.luck * degrees_share * noise)
        left = float(ratio(gain + _LUCKS * own.luck, own.gain + _LUCKS * own.luck))
        self.freshness = min(novelty, left) * noise
        degrees = (len(own) - 1) * own.feature.statistic.degrees
        luck = max(own.luck, own.gain - self.alone) * noise
        is_beyond_luck = luck > 0 and log_chi_square_tail(gain / luck * degrees, degrees) < self.log_level
        # Neither the rows of entities nor levels that the label chose are evidence by themselves.
        if own.feature.held_out or (own.merges_values and not own.feature.is_ordered):
            is_beyond_luck &= self.significant
        self.improves_model = is_beyond_luck or (self.significant and gain_share >= _OVERLAPPING_BELOW)

    def _less_luck(self, gain: float, luck: float) -> float:
        """Levels that were chosen by the label, or that tell entities apart, gain more than ordinary luck allows."""
        own = self.levels
        further = own.gain - own.luck - self.alone
        return gain - min(luck, gain) - further * min(gain / own.gain, 1.0) if own.gain else gain - min(luck, gain)

    def rate(self, method: str) -> None:
        """A sure interaction with a pick counts under every method, though some would not see it."""
        together = self.freshness * max((self.interactions[name] for name in self.interacts_with), default=-math.inf)
        self.merit = self._merit_by(method)
        self.promise, self.partner = max(self.merit, together), None

    def _merit_by(self, method: str) -> float:
        if not self.given:
            return self.alone
        if method == "joint":
            together = self.freshness * max(self.interactions.values(), default=0.0)
            return self.to_model + together + _WITHIN_LEVELS * max(self.adds, 0.0)
        if method == "cmim":
            return min(self.alone, self.adds)
        # Joint information is this mean plus the picks' own, which is the same for every candidate.
        merit = self.alone - fmean(self.shared.values()) if method == "mrmr" else fmean(self.given.values())
        # A mean over the picks would come back to a copy of one of them, for what it adds to the others.
        return min(merit, self.adds) if self.redundant else merit
