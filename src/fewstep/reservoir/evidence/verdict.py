"""Which rule to recommend, and why, in plain words."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from fewstep.core.arrays import Floats
from fewstep.reservoir.evidence.intervals import FEWEST_YEARS, compare

TITLES = {
    "learned": "the learned rule",
    "sop": "the standard policy",
    "hedging": "tuned hedging",
    "sdp": "SDP",
    "foresight": "perfect foresight",
    "recorded": "recorded operations",
}
_AS_GOOD = 1.02
_FEW_TRAINING_YEARS = 20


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


def recommend(
    penalties: Mapping[str, Floats], synthetic: Mapping[str, float], seed: int
) -> tuple[str, str]:
    """The held-out years decide. Between rules that they cannot tell apart, the synthetic do."""
    totals = {name: float(monthly.sum()) for name, monthly in penalties.items()}
    best = min(totals, key=totals.__getitem__)
    if totals["sop"] <= totals[best] + 1e-9:
        return "sop", "No rule did better on the held-out years, and it is the simplest."
    tied = [
        name for name in totals if compare(penalties[name], penalties[best], seed).outcome == "tied"
    ]
    if tied == [best]:
        return best, "Its penalty on the held-out years was clearly the lowest."
    chosen = min(tied, key=synthetic.__getitem__)
    lead = "has the lowest penalty among them"
    if (
        chosen != "learned"
        and "learned" in tied
        and synthetic["learned"] <= _AS_GOOD * synthetic[chosen]
    ):
        chosen, lead = "learned", f"is within {_AS_GOOD - 1:.0%} of the best, {TITLES[chosen]}"
    others = _listed([TITLES[name] for name in tied if name != best])
    return chosen, (
        f"On the held-out years {TITLES[best]} had the lowest penalty, but cannot be told apart "
        f"from {others}. On a long synthetic record, {TITLES[chosen]} {lead}."
    )


def findings(methods: pd.DataFrame, comparisons: pd.DataFrame) -> tuple[str, ...]:
    ours, sentences = methods["penalty"]["learned"], []
    for rival, outcome in comparisons["outcome"].items():
        theirs, title = methods["penalty"][rival], TITLES[str(rival)]
        gap = f"penalty {ours:.3g} against {theirs:.3g}"
        if theirs > 0 and 0.0005 <= abs(ours / theirs - 1) < 10:
            gap += f", {abs(ours / theirs - 1):.1%} {'lower' if ours < theirs else 'higher'}"
        wording = {"better": "beats", "worse": "loses to", "tied": "cannot be told apart from"}
        sentences.append(f"The learned rule {wording[outcome]} {title} ({gap}).")
    return tuple(sentences)


def cautions(
    recommended: str,
    methods: pd.DataFrame,
    synthetic: Mapping[str, float],
    shortages: int | None,
    training_years: float,
    test_years: float,
) -> tuple[str, ...]:
    """Return what could mislead. ``shortages`` counts the standard policy's failure events."""
    found, chosen, standard = [], methods.loc[recommended], methods.loc["sop"]
    if test_years <= FEWEST_YEARS - 1:
        found.append(
            f"With fewer than {FEWEST_YEARS} held-out years, no difference can be confirmed."
        )
    if training_years < _FEW_TRAINING_YEARS:
        found.append(
            f"The rules were fitted on only {training_years:.0f} years, which may hold no severe drought."
        )
    if shortages == 0:
        found.append(
            "The standard policy never ran short in the held-out years, so they say little about droughts."
        )
    elif shortages is not None and shortages <= 5:
        found.append(
            f"The evidence rests on few droughts: the standard policy ran short {shortages} time(s)."
        )
    if chosen["time_reliability"] < standard["time_reliability"]:
        found.append(
            f"It trades deep shortages for frequent small ones. It meets the whole demand in "
            f"{chosen['time_reliability']:.0%} of months against the standard policy's "
            f"{standard['time_reliability']:.0%}, and its worst month is "
            f"{chosen['worst_deficit']:.0%} short against {standard['worst_deficit']:.0%}."
        )
    rules = methods.loc[list(synthetic)]
    counted = rules["penalty"] + rules["carryover"]
    ahead = rules.index[
        (rules["penalty"] > chosen["penalty"]) & (_AS_GOOD * counted < counted[recommended])
    ]
    if len(ahead):
        titles = _listed([TITLES[name] for name in ahead])
        found.append(
            f"It ends with less water than {titles}. With that water counted, its lead is gone."
        )
    safest = min(synthetic, key=synthetic.__getitem__)
    if synthetic[safest] < 0.9 * synthetic[recommended]:
        found.append(
            f"On a long synthetic record, which holds rarer droughts, {TITLES[safest]} has a "
            f"{1 - synthetic[safest] / synthetic[recommended]:.0%} lower penalty."
        )
    return tuple(found)


def _listed(names: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
