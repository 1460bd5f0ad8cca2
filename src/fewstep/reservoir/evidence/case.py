"""The evidence on which a verdict rests, and the rule that it favours."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fewstep.core.arrays import Floats
from fewstep.reports.page import number
from fewstep.reservoir.evidence.intervals import Comparison, compare
from fewstep.reservoir.seasons import STEPS_A_YEAR, noun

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
AS_GOOD = 0.02
MUCH_BETTER = 0.1
_RARE_FAILURE = 0.02


def is_own(method: str) -> bool:
    return method not in _TITLES


def title(method: str) -> str:
    return _TITLES.get(method, f"your rule '{method}'")


@dataclass(frozen=True)
class Case:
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

    @property
    def heeds_forecast(self) -> bool:
        learned = self.penalties["learned"]
        return not np.array_equal(learned, self.penalties.get("no_forecast", learned))

    def recommend(self) -> tuple[str, str]:
        """The held-out years decide. Where they cannot, the synthetic record does."""
        rules = list(self.synthetic.index)
        totals = self.methods["penalty"][rules]
        best = str(totals.idxmin())
        if totals["sop"] > totals[best] + 1e-9:
            tied = [name for name in rules if self.compare(name, best).outcome == "tied"]
            if tied == [best]:
                among = " of the rules that can be written out" * ("rolling" in self.penalties)
                return best, f"Its penalty on the held-out years was clearly the lowest{among}."
            others = listed([name for name in tied if name != best])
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
                and present <= (1 + AS_GOOD) * standard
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
            and long_run.min() < (1 - MUCH_BETTER) * long_run["sop"]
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
                f"{why} On a long synthetic record, none gains {AS_GOOD:.0%} on {title(present)}.",
            )
        if (
            "sop" in rules
            and not self.generates
            and long_run["sop"] <= (1 + AS_GOOD) * long_run[chosen]
        ):
            return "sop", (
                f"{why} On a long synthetic record, none gains {AS_GOOD:.0%} on the standard "
                "policy, which is the simplest."
            )
        for simpler in ("stages", "learned"):
            # The synthetic record has no forecasts, so it cannot show what the stages forgo.
            if simpler == "stages" and self.heeds_forecast and "learned" in rules:
                continue
            if simpler in rules and long_run[simpler] <= long_run[chosen] + self._margin(chosen):
                if simpler != chosen:
                    lead = f"is within {AS_GOOD:.0%} of the best, {title(chosen)}"
                return simpler, f"{why} On a long synthetic record, {title(simpler)} {lead}."
        return chosen, f"{why} On a long synthetic record, {title(chosen)} {lead}."

    def _margin(self, best: str) -> float:
        """Most of a plant's penalty is the same under any rule, so the gain is a finer measure."""
        long_run = self.synthetic["penalty_per_year"]
        return float(AS_GOOD * min(long_run[best], 3 * (long_run["sop"] - long_run[best])))


def listed(methods: list[str]) -> str:
    *first, last = (title(name) for name in methods)
    return " or ".join(filter(None, [", ".join(first), last]))
