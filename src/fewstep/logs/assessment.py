"""What a log says about the policy learned from it, in numbers and in plain words."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

from fewstep.tables.table import listing

WELL_COVERED, BARELY_COVERED = 0.9, 0.75


@dataclass(frozen=True, repr=False)
class Assessment:
    """Returns are undiscounted sums over an episode of at most ``horizon`` steps."""

    value: float
    """The policy's estimated mean return. NaN if the log is too small to hold any of it out."""
    low: float
    high: float
    coverage: float
    """The share of the policy's steps that are like some step in the log."""
    logged_return: float
    """The mean return of whatever made the log."""
    logged_error: float
    horizon: int
    episodic: bool
    """Whether returns count from the logged episodes' starts, or else from any logged state."""
    imitates: bool
    """Whether the policy copies the log's usual action, as nothing better could be supported."""
    hidden: tuple[str, ...]
    """The columns that depend on earlier rows, which shows that the observation lacks something."""
    transitions: int
    held_out: int
    episodes: int
    columns: dict[str, list[str]]
    observation_space: str
    action_space: str
    notes: tuple[str, ...]

    @property
    def verdict(self) -> str:
        """better, worse, unclear, or unsupported if the log says too little about the policy."""
        if self.hidden or not self.coverage >= BARELY_COVERED:
            return "unsupported"
        gain, doubt = (
            self.value - self.logged_return,
            2 * self.logged_error + 1e-9 * abs(self.value),
        )
        if gain > math.hypot(self.value - self.low, doubt):
            return "better"
        return "worse" if -gain > math.hypot(self.high - self.value, doubt) else "unclear"

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"verdict": self.verdict, "advice": self._advice()}

    def in_words(self) -> dict[str, str]:
        """Labelled sentences."""
        span = f"an episode of up to {self.horizon:,} steps"
        span = span if self.episodic else f"{self.horizon:,} steps from a logged state"
        episodes = f" in {self.episodes:,} whole episodes" if self.episodic else ""
        others = (
            f"{role.replace('_', ' ')}: {', '.join(names)}"
            for role, names in self.columns.items()
            if role not in ("observation", "next_observation", "action")
        )
        words = {
            "Log": f"{self.transitions:,} transitions{episodes}",
            "Observation": f"{', '.join(self.columns['observation'])}, as {self.observation_space}",
            "Action": f"{', '.join(self.columns['action'])}, as {self.action_space}",
            "Other columns": "; ".join(others),
            "Logged return": f"{_shown(self.logged_return)} over {span}",
        }
        if math.isfinite(self.value):
            words["Policy's return"] = (
                f"about {_shown(self.value)}, and probably between {_shown(self.low)} and "
                f"{_shown(self.high)}, judged with {self.held_out:,} transitions held out"
            )
            grade = "good" if self.coverage >= WELL_COVERED else "partial"
            words["Coverage"] = (
                f"{grade if self.coverage >= BARELY_COVERED else 'poor'}: "
                f"{math.floor(100 * self.coverage)}% of the policy's steps are like logged ones"
            )
        words["Verdict"] = self._advice()
        return words | ({"Notes": " ".join(self.notes)} if self.notes else {})

    def _advice(self) -> str:
        if not math.isfinite(self.value):
            return "The log is too short to hold any of it out, so the policy is untested."
        if self.hidden:
            return (
                f"Do not rely on the estimate: earlier rows tell much about {listing(self.hidden)} "
                "that the observation does not, as with a delay, a speed or a load that is not "
                "logged. Add the missing reading, or earlier rows' values, to the observation."
            )
        advice = {
            "better": "The policy should do better than the logged behaviour.",
            "worse": "The policy would probably do worse than the logged behaviour.",
            "unclear": "This log cannot show that the policy beats the logged behaviour.",
            "unsupported": "The policy goes where the log has not, so do not rely on the estimate.",
        }[self.verdict]
        if self.imitates:
            advice += " It copies the log's usual action, as no bolder policy looked better."
        if self.verdict != "better" or self.coverage < WELL_COVERED:
            advice += " A longer log with more varied actions, or going on online, would help."
        return advice

    def __repr__(self) -> str:
        return "\n".join(f"{label}: {text}" for label, text in self.in_words().items())


def _shown(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"
