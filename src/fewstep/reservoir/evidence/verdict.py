"""Which rule to recommend, and why, in plain words."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fewstep.core.arrays import Floats
from fewstep.reports.page import number
from fewstep.reservoir.evidence.indices import SEVERE, SLIGHT, by_year
from fewstep.reservoir.evidence.intervals import FEWEST_YEARS, Comparison, compare
from fewstep.reservoir.seasons import SEASONS, STEPS_A_YEAR, noun

_TITLES = {
    "learned": "the learned rule",
    "stages": "the staged rule",
    "no_forecast": "the rule without the forecast",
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


def is_own(method: str) -> bool:
    return method not in _TITLES


def title(method: str) -> str:
    return _TITLES.get(method, f"your rule '{method}'")


@dataclass(frozen=True)
class Verdict:
    recommended: str
    reason: str
    findings: tuple[str, ...]
    """How the learned rule fared against each rival."""
    cautions: tuple[str, ...]
    baseline: str = "sop"
    """The present rule."""
    gain: str = ""
    """What the recommended rule gains over it."""
    stages_cost: str = ""
    forecast_worth: str = ""

    @property
    def headline(self) -> str:
        keep = "keep " * (self.recommended == self.baseline and is_own(self.baseline))
        return f"Recommended: {keep}{title(self.recommended)}."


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
    step: str = "month"
    baseline: str = "sop"

    @property
    def per_year(self) -> float:
        return STEPS_A_YEAR[self.step]

    @property
    def steps(self) -> str:
        return f"{noun(self.step)}s"

    def compare(self, method: str, other: str) -> Comparison:
        bound = float(self.penalties["foresight"].sum())
        return compare(
            self.penalties[method], self.penalties[other], bound, self.seed, self.per_year
        )

    def comparisons(self) -> pd.DataFrame:
        """Return the learned rule's penalty less each rival's, with its interval and outcome."""
        rivals = pd.Index(self.penalties, name="rival").drop(["learned", "foresight"])
        return pd.DataFrame([self.compare("learned", name) for name in rivals], index=rivals)

    def gains(self) -> pd.DataFrame:
        """Return each rule's penalty less the baseline's, with its interval and outcome."""
        rules = pd.Index(self.synthetic.index, name="method").drop(self.baseline)
        return pd.DataFrame([self.compare(name, self.baseline) for name in rules], index=rules)

    def verdict(self) -> Verdict:
        recommended, reason = self._recommend()
        if self.methods["penalty"].get("rolling", math.inf) < self.methods["penalty"][recommended]:
            reason += (
                " The rolling plan did better in the held-out years, but it is neither "
                "stress-tested nor written out."
            )
        outcomes = self.comparisons()["outcome"]
        if not self._heeds_forecast:
            outcomes = outcomes.drop("no_forecast", errors="ignore")
        findings = tuple(map(self._finding, outcomes.index, outcomes, strict=True))
        cautions = (*self._thin_evidence(), *self._drawbacks(recommended))
        told = self._gain(recommended), self._stages_cost(), self._forecast_worth()
        return Verdict(recommended, reason, findings, cautions, self.baseline, *told)

    def _change(self, method: str, other: str) -> str:
        """Word one method's held-out penalty against another's."""
        ours, theirs = self.methods["penalty"][[method, other]]
        figures = f"({number(ours)} against {number(theirs)})"
        if abs(ours - theirs) <= 0.005 * abs(theirs) + 1e-9:
            return f"about the same penalty as {title(other)} {figures}"
        size = f"{abs(ours / theirs - 1):.0%} " if theirs > 0 and ours < 10 * theirs else ""
        return f"{size}{'less' if ours < theirs else 'more'} penalty than {title(other)} {figures}"

    def _luck(self, method: str, other: str) -> str:
        if self.compare(method, other).outcome == "tied":
            return "The difference in penalty could be luck."
        return "The difference in penalty is more than luck."

    def _gain(self, recommended: str) -> str:
        if recommended == self.baseline:
            return f"The learned rule had {self._change('learned', recommended)}."
        gain = f"In the held-out years it had {self._change(recommended, self.baseline)}."
        ours, theirs = self.methods["severe_months"][[recommended, self.baseline]]
        if ours != theirs:
            gain += (
                f" Supply was over {SEVERE:.0%} short in {ours:,} {self.steps}, against {theirs:,}."
            )
        gain += f" {self._luck(recommended, self.baseline)}"
        long_run = self._long_run(recommended, self.baseline)
        if long_run and self.compare(recommended, self.baseline).outcome == "tied":
            gain += f" It had {long_run} in a long synthetic record."
        return gain

    def _long_run(self, method: str, other: str) -> str:
        ours, theirs = self.synthetic["penalty_per_year"][[method, other]]
        if theirs <= 0:
            return ""
        change = ours / theirs - 1
        size = f"{abs(change):.0%} {'less' if change < 0 else 'more'}"
        return "about the same" if abs(change) <= 0.005 else size

    @property
    def _heeds_forecast(self) -> bool:
        learned = self.penalties["learned"]
        return not np.array_equal(learned, self.penalties.get("no_forecast", learned))

    def _stages_cost(self) -> str:
        if "stages" not in self.penalties:
            return ""
        long_run = self._long_run("stages", "learned")
        return (
            f"The staged rule needs only the month and the storage. It had "
            f"{self._change('stages', 'learned')}"
            + f", and {long_run} in a long synthetic record" * bool(long_run)
            + "."
        )

    def _forecast_worth(self) -> str:
        if "no_forecast" not in self.penalties:
            return ""
        if not self._heeds_forecast:
            return (
                "The forecast changed no release. In the training years it added too little to "
                "what the recent inflow told of the next twelve months. An outlook still uses it."
            )
        ours, without, best = self.methods["penalty"][["learned", "no_forecast", "foresight"]]
        closed = (
            f", which closes {(without - ours) / (without - best):.0%} of the gap to foresight"
            if best < without > ours
            else ""
        )
        return (
            f"With the forecast, the learned rule had {self._change('learned', 'no_forecast')}"
            f"{closed}. {self._luck('learned', 'no_forecast')}"
        )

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
                f"On the held-out years {title(best)} had the lowest penalty, but cannot be told "
                f"apart from {others}.",
            )
        if not self._test_was_too_mild():
            present, standard = self.synthetic["penalty_per_year"][[self.baseline, "sop"]]
            if (
                self.baseline != "sop"
                and self.compare(self.baseline, "sop").outcome == "tied"
                and present <= (1 + _AS_GOOD) * standard
            ):
                return self.baseline, "No rule did clearly better on the held-out years."
            return "sop", "No rule did better on the held-out years, and it is the simplest."
        return self._best_on_synthetic(
            rules,
            "The standard policy did best on the held-out years, but they were mild for it: its "
            f"penalty was {number(self.per_year * self.penalties['sop'].mean())} a year, against "
            f"{number(self.synthetic['penalty_per_year']['sop'])} in years like the training ones.",
        )

    def _test_was_too_mild(self) -> bool:
        """Hedging is insurance, and years without a drought show only its premium."""
        long_run = self.synthetic["penalty_per_year"]
        return bool(
            self.supplies
            and self.per_year * self.penalties["sop"].mean() < long_run["sop"] / 2
            and self.synthetic["annual_reliability"]["sop"] < 1 - _RARE_FAILURE
            and long_run.min() < (1 - _MUCH_BETTER) * long_run["sop"]
        )

    def _best_on_synthetic(self, rules: list[str], why: str) -> tuple[str, str]:
        long_run = self.synthetic["penalty_per_year"]
        chosen, lead = str(long_run[rules].idxmin()), "has the lowest penalty among them"
        present = self.baseline
        if (
            present != "sop"
            and present in rules
            and long_run[present] <= long_run[chosen] + self._margin(chosen)
        ):
            return (
                present,
                f"{why} On a long synthetic record, none gains {_AS_GOOD:.0%} on {title(present)}.",
            )
        if (
            "sop" in rules
            and not self.generates
            and long_run["sop"] <= (1 + _AS_GOOD) * long_run[chosen]
        ):
            return "sop", (
                f"{why} On a long synthetic record, none gains {_AS_GOOD:.0%} on the standard "
                "policy, which is the simplest."
            )
        for simpler in ("stages", "learned"):
            # The synthetic record has no forecasts, so it cannot show what the stages forgo.
            if simpler == "stages" and self._heeds_forecast and "learned" in rules:
                continue
            if simpler in rules and long_run[simpler] <= long_run[chosen] + self._margin(chosen):
                if simpler != chosen:
                    lead = f"is within {_AS_GOOD:.0%} of the best, {title(chosen)}"
                return simpler, f"{why} On a long synthetic record, {title(simpler)} {lead}."
        return chosen, f"{why} On a long synthetic record, {title(chosen)} {lead}."

    def _margin(self, best: str) -> float:
        """Most of a plant's penalty is the same under any rule, so the gain is a finer measure."""
        long_run = self.synthetic["penalty_per_year"]
        return float(_AS_GOOD * min(long_run[best], 3 * (long_run["sop"] - long_run[best])))

    def _finding(self, rival: str, outcome: str) -> str:
        ours, theirs = self.methods["penalty"][["learned", rival]]
        gap = f"penalty {number(ours)} against {number(theirs)}"
        if theirs > 0 and 0.0005 <= abs(ours / theirs - 1) < 10:
            gap += f", {abs(ours / theirs - 1):.1%} {'lower' if ours < theirs else 'higher'}"
        if self.generates:
            ours, theirs = self.methods["energy_gwh_per_year"][["learned", rival]]
            gap += f"; {number(ours, 4)} against {number(theirs, 4)} GWh a year"
        return f"The learned rule {_WORDING[outcome]} {title(rival)} ({gap})."

    def _thin_evidence(self) -> Iterator[str]:
        if self.demand_share > 1:
            yield (
                f"The demand is {number(self.demand_share)} times the mean inflow, so no rule can "
                "meet it for long. Check the units: a demand given as a volume is one month's."
            )
        if len(by_year(self.penalties["sop"], self.per_year)) < FEWEST_YEARS:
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
            few = "one spell" if spells == 1 else f"only {spells} spells"
            yield (
                f"The standard policy ran short in {short} of the {len(self.penalties['sop'])} "
                f"held-out {self.steps}, in {few}. "
                "Another drought could rank the rules differently."
            )

    def _drawbacks(self, recommended: str) -> Iterator[str]:
        rules = self.methods.loc[self.synthetic.index]
        pair = rules.loc[[recommended, self.baseline]]
        met, nearly, worst = (
            pair[name].tolist()
            for name in ("time_reliability", "near_reliability", "worst_deficit")
        )
        if met[0] < met[1]:
            yield (
                f"The recommended rule falls short more often than {title(self.baseline)}. It "
                f"meets the whole demand in {met[0]:.0%} of {self.steps}, against {met[1]:.0%}, "
                f"and comes within {SLIGHT:.0%} of it in {nearly[0]:.0%}. At worst it is "
                f"{worst[0]:.0%} short, against {worst[1]:.0%}. {self.remedy}"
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
                f"{title(str(long_run.idxmin()))} is {gain:.0%} lower."
            )


def _listed(methods: list[str]) -> str:
    *first, last = (title(name) for name in methods)
    return " or ".join(filter(None, [", ".join(first), last]))
