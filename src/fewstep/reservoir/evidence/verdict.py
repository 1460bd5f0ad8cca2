"""Which rule to recommend, and why, in plain words."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from fewstep.core.arrays import Floats
from fewstep.reports.page import number
from fewstep.reservoir.evidence.indices import SLIGHT, by_year
from fewstep.reservoir.evidence.intervals import FEWEST_YEARS, Comparison, compare
from fewstep.reservoir.seasons import SEASONS

TITLES = {
    "learned": "the learned rule",
    "sop": "the standard policy",
    "hedging": "tuned hedging",
    "sdp": "SDP",
    "rolling": "the rolling plan",
    "foresight": "perfect foresight",
    "recorded": "recorded operations",
}
_WORDING = {"better": "beats", "worse": "loses to", "tied": "cannot be told apart from"}
_AS_GOOD = 0.02
_MUCH_BETTER = 0.1
_RARE_FAILURE = 0.02
_FEW_TRAINING_YEARS = 20
_FEW_SHORTAGES = 5
_OTHER_CLIMATE = 0.2


@dataclass(frozen=True)
class Verdict:
    recommended: str
    reason: str
    findings: tuple[str, ...]
    """How the learned rule fared against each rival."""
    cautions: tuple[str, ...]

    @property
    def headline(self) -> str:
        return f"Recommended: {TITLES[self.recommended]}."


@dataclass(frozen=True)
class Case:
    """The evidence on which a verdict rests."""

    penalties: Mapping[str, Floats]
    """Each method's monthly penalties in the held-out years."""
    methods: pd.DataFrame
    synthetic: pd.DataFrame
    """The indices on the synthetic record, for each rule that can be recommended."""
    training_years: float
    supplies: bool
    generates: bool
    """Whether supply, and energy, count in the penalty."""
    demand_share: float = 0.0
    """The demand over the mean inflow."""
    inflow_ratio: float = 1.0
    """The held-out years' mean inflow over the training years'."""
    throttled_months: int = 0
    """In how many months of a year the outlets cannot pass the demand."""
    remedy: str = ""
    """What would make cuts rarer."""
    seed: int = 0

    def compare(self, method: str, other: str) -> Comparison:
        bound = float(self.penalties["foresight"].sum())
        return compare(self.penalties[method], self.penalties[other], bound, self.seed)

    def comparisons(self) -> pd.DataFrame:
        """Return the learned rule's penalty less each rival's, with its interval and outcome."""
        rivals = pd.Index(self.penalties, name="rival").drop(["learned", "foresight"])
        return pd.DataFrame([self.compare("learned", name) for name in rivals], index=rivals)

    def verdict(self) -> Verdict:
        recommended, reason = self._recommend()
        if self.methods["penalty"].get("rolling", math.inf) < self.methods["penalty"][recommended]:
            reason += (
                " The rolling plan did better in the held-out years, but it is neither "
                "stress-tested nor written out."
            )
        outcomes = self.comparisons()["outcome"]
        findings = tuple(map(self._finding, outcomes.index, outcomes, strict=True))
        cautions = (*self._thin_evidence(), *self._drawbacks(recommended))
        return Verdict(recommended, reason, findings, cautions)

    def _recommend(self) -> tuple[str, str]:
        """The held-out years decide. Where they cannot, the synthetic record does."""
        rules = list(self.synthetic.index)
        totals = self.methods["penalty"][rules]
        best = str(totals.idxmin())
        if totals["sop"] > totals[best] + 1e-9:
            tied = [name for name in rules if self.compare(name, best).outcome == "tied"]
            if tied == [best]:
                among = " of the rules that can be written out" * ("rolling" in self.penalties)
                return best, f"Its penalty on the held-out years was clearly the lowest{among}."
            others = _listed([name for name in tied if name != best])
            return self._best_on_synthetic(
                tied,
                f"On the held-out years {TITLES[best]} had the lowest penalty, but cannot be told "
                f"apart from {others}.",
            )
        if not self._test_was_too_mild():
            return "sop", "No rule did better on the held-out years, and it is the simplest."
        return self._best_on_synthetic(
            rules,
            "The standard policy did best on the held-out years, but they were mild for it: its "
            f"penalty was {number(SEASONS * self.penalties['sop'].mean())} a year, against "
            f"{number(self.synthetic['penalty_per_year']['sop'])} in years like the training ones.",
        )

    def _test_was_too_mild(self) -> bool:
        """Hedging is insurance, and years without a drought show only its premium."""
        long_run = self.synthetic["penalty_per_year"]
        return bool(
            self.supplies
            and SEASONS * self.penalties["sop"].mean() < long_run["sop"] / 2
            and self.synthetic["annual_reliability"]["sop"] < 1 - _RARE_FAILURE
            and long_run.min() < (1 - _MUCH_BETTER) * long_run["sop"]
        )

    def _best_on_synthetic(self, rules: list[str], why: str) -> tuple[str, str]:
        long_run = self.synthetic["penalty_per_year"]
        chosen, lead = str(long_run[rules].idxmin()), "has the lowest penalty among them"
        if (
            "sop" in rules
            and not self.generates
            and long_run["sop"] <= (1 + _AS_GOOD) * long_run[chosen]
        ):
            return "sop", (
                f"{why} On a long synthetic record, none gains {_AS_GOOD:.0%} on the standard "
                "policy, which is the simplest."
            )
        # Most of a plant's penalty is the same under any rule, so the gain is the finer measure.
        margin = _AS_GOOD * min(long_run[chosen], 3 * (long_run["sop"] - long_run[chosen]))
        if (
            chosen != "learned"
            and "learned" in rules
            and long_run["learned"] <= long_run[chosen] + margin
        ):
            chosen, lead = "learned", f"is within {_AS_GOOD:.0%} of the best, {TITLES[chosen]}"
        return chosen, f"{why} On a long synthetic record, {TITLES[chosen]} {lead}."

    def _finding(self, rival: str, outcome: str) -> str:
        ours, theirs = self.methods["penalty"][["learned", rival]]
        gap = f"penalty {number(ours)} against {number(theirs)}"
        if theirs > 0 and 0.0005 <= abs(ours / theirs - 1) < 10:
            gap += f", {abs(ours / theirs - 1):.1%} {'lower' if ours < theirs else 'higher'}"
        if self.generates:
            ours, theirs = self.methods["energy_gwh_per_year"][["learned", rival]]
            gap += f"; {number(ours, 4)} against {number(theirs, 4)} GWh a year"
        return f"The learned rule {_WORDING[outcome]} {TITLES[rival]} ({gap})."

    def _thin_evidence(self) -> Iterator[str]:
        if self.demand_share > 1:
            yield (
                f"The demand is {number(self.demand_share)} times the mean inflow, so no rule can "
                "meet it for long. Check the units: a demand given as a volume is one month's."
            )
        if len(by_year(self.penalties["sop"])) < FEWEST_YEARS:
            yield f"With fewer than {FEWEST_YEARS} held-out years, no difference can be confirmed."
        if self.training_years < _FEW_TRAINING_YEARS:
            yield (
                f"The rules were fitted on only {self.training_years:.0f} years, "
                "which may hold no severe drought."
            )
        if "recorded" in self.penalties:
            yield (
                "The real operators worked day by day and had duties that this model lacks, so "
                "the penalty of recorded operations does not grade them."
            )
        if abs(self.inflow_ratio - 1) > _OTHER_CLIMATE:
            yield (
                f"The held-out years were much {'drier' if self.inflow_ratio < 1 else 'wetter'} "
                f"than those that the rules were fitted on, with {self.inflow_ratio:.0%} of their "
                "mean inflow."
            )
        spells, short = (self.methods[key]["sop"] for key in ("failure_events", "failing_months"))
        if self.throttled_months:
            yield (
                f"dam.max_release is below the demand in {self.throttled_months} of the "
                f"{SEASONS} months, so every rule falls short then, whatever the inflow."
            )
        elif self.supplies and not spells and self.inflow_ratio < 1 - _OTHER_CLIMATE:
            yield "Yet the standard policy never ran short, so hedging had nothing to gain."
        elif self.supplies and not spells:
            yield (
                "The held-out years say little about droughts: the standard policy never ran short."
            )
        elif self.supplies and spells <= _FEW_SHORTAGES:
            yield (
                f"The standard policy ran short in {short} of the {len(self.penalties['sop'])} "
                f"held-out months, in {'one spell' if spells == 1 else f'only {spells} spells'}. "
                "Another drought could rank the rules differently."
            )

    def _drawbacks(self, recommended: str) -> Iterator[str]:
        rules = self.methods.loc[self.synthetic.index]
        pair = rules.loc[[recommended, "sop"]]
        met, nearly, worst = (
            pair[name].tolist()
            for name in ("time_reliability", "near_reliability", "worst_deficit")
        )
        if met[0] < met[1]:
            yield (
                "The recommended rule falls short more often than the standard policy. It meets "
                f"the whole demand in {met[0]:.0%} of months, against {met[1]:.0%}, and comes "
                f"within {SLIGHT:.0%} of it in {nearly[0]:.0%}. Its worst month is {worst[0]:.0%} "
                f"short, against {worst[1]:.0%}. {self.remedy}"
            ).strip()
        lead = rules["penalty"] - rules["penalty"][recommended]
        counted = lead + rules["carryover"] - rules["carryover"][recommended]
        avoidable = rules["penalty"][recommended] - self.methods["penalty"]["foresight"]
        if ahead := list(rules.index[(lead > 0) & (counted < -_AS_GOOD * avoidable)]):
            yield (
                f"The recommended rule ends with less water than {_listed(ahead)}. "
                "With that water counted, its lead is gone."
            )
        long_run = self.synthetic["penalty_per_year"]
        if long_run.min() < (1 - _MUCH_BETTER) * long_run[recommended]:
            gain = 1 - long_run.min() / long_run[recommended]
            yield (
                "On a long synthetic record of years like the training ones, the penalty of "
                f"{TITLES[str(long_run.idxmin())]} is {gain:.0%} lower."
            )


def _listed(methods: list[str]) -> str:
    *first, last = (TITLES[name] for name in methods)
    return " or ".join(filter(None, [", ".join(first), last]))
