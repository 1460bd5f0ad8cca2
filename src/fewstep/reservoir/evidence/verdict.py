"""Which rule is recommended, what it gains and what to beware of, in plain words."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from fewstep.reports.page import number
from fewstep.reservoir.evidence.case import AS_GOOD, MUCH_BETTER, Case, is_own, listed, title
from fewstep.reservoir.evidence.indices import SEVERE, SLIGHT, by_year
from fewstep.reservoir.evidence.intervals import FEWEST_YEARS
from fewstep.reservoir.seasons import SEASONS

_WORDING = {"better": "beats", "worse": "loses to", "tied": "cannot be told apart from"}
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


def verdict_on(case: Case) -> Verdict:
    recommended, reason = case.recommend()
    if case.methods["penalty"].get("rolling", math.inf) < case.methods["penalty"][recommended]:
        reason += (
            " The rolling plan did better in the held-out years, but it is neither "
            "stress-tested nor written out."
        )
    outcomes = case.comparisons()["outcome"]
    if not case.heeds_forecast:
        outcomes = outcomes.drop("no_forecast", errors="ignore")
    findings = tuple(_finding(case, str(rival), it) for rival, it in outcomes.items())
    cautions = (*_thin_evidence(case), *_drawbacks(case, recommended))
    told = _gain(case, recommended), _stages_cost(case), _forecast_worth(case)
    return Verdict(recommended, reason, findings, cautions, case.baseline, *told)


def _change(case: Case, method: str, other: str) -> str:
    """Word one method's held-out penalty against another's."""
    ours, theirs = case.methods["penalty"][[method, other]]
    figures = f"({number(ours)} against {number(theirs)})"
    if abs(ours - theirs) <= 0.005 * abs(theirs) + 1e-9:
        return f"about the same penalty as {title(other)} {figures}"
    size = f"{abs(ours / theirs - 1):.0%} " if theirs > 0 and ours < 10 * theirs else ""
    return f"{size}{'less' if ours < theirs else 'more'} penalty than {title(other)} {figures}"


def _luck(case: Case, method: str, other: str) -> str:
    if case.compare(method, other).outcome == "tied":
        return "The difference in penalty could be luck."
    return "The difference in penalty is more than luck."


def _gain(case: Case, recommended: str) -> str:
    if recommended == case.baseline:
        return f"The learned rule had {_change(case, 'learned', recommended)}."
    gain = f"In the held-out years it had {_change(case, recommended, case.baseline)}."
    ours, theirs = case.methods["severe_months"][[recommended, case.baseline]]
    if ours != theirs:
        gain += f" Supply was over {SEVERE:.0%} short in {ours:,} {case.steps}, against {theirs:,}."
    gain += f" {_luck(case, recommended, case.baseline)}"
    long_run = _long_run(case, recommended, case.baseline)
    if long_run and case.compare(recommended, case.baseline).outcome == "tied":
        gain += f" It had {long_run} in a long synthetic record."
    return gain


def _long_run(case: Case, method: str, other: str) -> str:
    ours, theirs = case.synthetic["penalty_per_year"][[method, other]]
    if theirs <= 0:
        return ""
    change = ours / theirs - 1
    size = f"{abs(change):.0%} {'less' if change < 0 else 'more'}"
    return "about the same" if abs(change) <= 0.005 else size


def _stages_cost(case: Case) -> str:
    if "stages" not in case.penalties:
        return ""
    long_run = _long_run(case, "stages", "learned")
    return (
        f"The staged rule needs only the month and the storage. It had "
        f"{_change(case, 'stages', 'learned')}"
        + f", and {long_run} in a long synthetic record" * bool(long_run)
        + "."
    )


def _forecast_worth(case: Case) -> str:
    if "no_forecast" not in case.penalties:
        return ""
    if not case.heeds_forecast:
        return (
            "The forecast changed no release. In the training years it added too little to "
            "what the recent inflow told of the next twelve months. An outlook still uses it."
        )
    ours, without, best = case.methods["penalty"][["learned", "no_forecast", "foresight"]]
    closed = (
        f", which closes {(without - ours) / (without - best):.0%} of the gap to foresight"
        if best < without > ours
        else ""
    )
    return (
        f"With the forecast, the learned rule had {_change(case, 'learned', 'no_forecast')}"
        f"{closed}. {_luck(case, 'learned', 'no_forecast')}"
    )


def _finding(case: Case, rival: str, outcome: str) -> str:
    ours, theirs = case.methods["penalty"][["learned", rival]]
    gap = f"penalty {number(ours)} against {number(theirs)}"
    if theirs > 0 and 0.0005 <= abs(ours / theirs - 1) < 10:
        gap += f", {abs(ours / theirs - 1):.1%} {'lower' if ours < theirs else 'higher'}"
    if case.generates:
        ours, theirs = case.methods["energy_gwh_per_year"][["learned", rival]]
        gap += f"; {number(ours, 4)} against {number(theirs, 4)} GWh a year"
    return f"The learned rule {_WORDING[outcome]} {title(rival)} ({gap})."


def _thin_evidence(case: Case) -> Iterator[str]:
    if case.demand_share > 1:
        yield (
            f"The demand is {number(case.demand_share)} times the mean inflow, so no rule can "
            "meet it for long. Check the units: a demand given as a volume is one month's."
        )
    if len(by_year(case.penalties["sop"], case.per_year)) < FEWEST_YEARS:
        yield f"With fewer than {FEWEST_YEARS} held-out years, no difference can be confirmed."
    if case.training_years < _FEW_TRAINING_YEARS:
        yield (
            f"The rules were fitted on only {case.training_years:.0f} years, "
            "which may hold no severe drought."
        )
    if "recorded" in case.penalties:
        yield (
            "The real operators worked day by day and had duties that this model lacks, so "
            "the penalty of recorded operations does not grade them."
        )
    if abs(case.inflow_ratio - 1) > _OTHER_CLIMATE:
        yield (
            f"The held-out years were much {'drier' if case.inflow_ratio < 1 else 'wetter'} "
            f"than those that the rules were fitted on, with {case.inflow_ratio:.0%} of their "
            "mean inflow."
        )
    spells, short = (case.methods[key]["sop"] for key in ("failure_events", "failing_months"))
    if case.throttled_months:
        yield (
            f"dam.max_release is below the demand in {case.throttled_months} of the "
            f"{SEASONS} months, so every rule falls short then, whatever the inflow."
        )
    elif case.supplies and not spells and case.inflow_ratio < 1 - _OTHER_CLIMATE:
        yield "Yet the standard policy never ran short, so hedging had nothing to gain."
    elif case.supplies and not spells:
        yield ("The held-out years say little about droughts: the standard policy never ran short.")
    elif case.supplies and spells <= _FEW_SHORTAGES:
        few = "one spell" if spells == 1 else f"only {spells} spells"
        yield (
            f"The standard policy ran short in {short} of the {len(case.penalties['sop'])} "
            f"held-out {case.steps}, in {few}. "
            "Another drought could rank the rules differently."
        )


def _drawbacks(case: Case, recommended: str) -> Iterator[str]:
    rules = case.methods.loc[case.synthetic.index]
    pair = rules.loc[[recommended, case.baseline]]
    met, nearly, worst = (
        pair[name].tolist() for name in ("time_reliability", "near_reliability", "worst_deficit")
    )
    if met[0] < met[1]:
        yield (
            f"The recommended rule falls short more often than {title(case.baseline)}. It "
            f"meets the whole demand in {met[0]:.0%} of {case.steps}, against {met[1]:.0%}, "
            f"and comes within {SLIGHT:.0%} of it in {nearly[0]:.0%}. At worst it is "
            f"{worst[0]:.0%} short, against {worst[1]:.0%}. {case.remedy}"
        ).strip()
    lead = rules["penalty"] - rules["penalty"][recommended]
    counted = lead + rules["carryover"] - rules["carryover"][recommended]
    avoidable = rules["penalty"][recommended] - case.methods["penalty"]["foresight"]
    if ahead := list(rules.index[(lead > 0) & (counted < -AS_GOOD * avoidable)]):
        yield (
            f"The recommended rule ends with less water than {listed(ahead)}. "
            "With that water counted, its lead is gone."
        )
    long_run = case.synthetic["penalty_per_year"]
    if long_run.min() < (1 - MUCH_BETTER) * long_run[recommended]:
        gain = 1 - long_run.min() / long_run[recommended]
        yield (
            "On a long synthetic record of years like the training ones, the penalty of "
            f"{title(str(long_run.idxmin()))} is {gain:.0%} lower."
        )
