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

    verdict: str
    """``better``, ``worse`` or ``unclear`` beside the logged behaviour, or else ``unsupported``."""
    reason: str | None
    """Why the verdict is ``unsupported``, or None."""
    value: float
    """The policy's estimated mean return. It and its interval are NaN if that is unsupported."""
    low: float
    high: float
    gain: float
    """What it earns beyond the logged behaviour if both meet the same luck. Much of the doubt about
    ``value`` then cancels, and the verdict rests on this interval."""
    gain_low: float
    gain_high: float
    coverage: float
    """The share of the policy's steps that are like some step in the log."""
    logged_return: float
    """The mean return of whatever made the log."""
    logged_error: float
    modelled_return: float
    """What the logged behaviour earns in the model that the policy is judged in."""
    horizon: int
    episodic: bool
    """Whether returns count from the logged episodes' starts, or else from any logged state."""
    imitates: bool
    """Whether the policy copies the log's usual action, as nothing better could be supported."""
    varied: bool
    """Whether the log shows different actions for like readings."""
    hidden: tuple[str, ...]
    """The columns that depend on earlier rows, which shows that the observation lacks something."""
    replayed: bool
    """Whether the policy was judged under the logged disturbances themselves."""
    outside: tuple[str, ...]
    """The readings that no action moves, which were replayed as they were logged."""
    history: int
    """How many numbers the policy remembers. If any, it acts through ``run.controller()``."""
    limits: dict[str, list[float | None]]
    breaches: float
    """The share of the policy's steps, in the model, that end past one of the ``limits``."""
    logged_breaches: float
    transitions: int
    held_out: int
    episodes: int
    columns: dict[str, list[str]]
    observation_space: str
    action_space: str
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"advice": self._advice()}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Assessment:
        """The inverse of ``to_dict``, after JSON has turned NaN into null and tuples into lists."""
        values = {it.name: data[it.name] for it in dataclasses.fields(cls)}
        numbers = (it.name for it in dataclasses.fields(cls) if it.type is float)
        values |= {name: math.nan for name in numbers if values[name] is None}
        values |= {name: tuple(it) for name, it in values.items() if isinstance(it, list)}
        return cls(**values)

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
        }
        if self.outside:
            words["Outside inputs"] = f"{', '.join(self.outside)}, replayed as they were logged"
        if self.history:
            words["History"] = f"the policy remembers {self.history} numbers, so use its controller"
        words["Logged return"] = f"{_shown(self.logged_return)} over {span}"
        if self.held_out:
            words["Back-test"] = (
                f"the logged behaviour earns {_shown(self.modelled_return)} in "
                + ("models that had not seen those rows" if self.replayed else "the model")
            )
        if self.reason is None:
            judged = f"judged with {self.held_out:,} transitions held out"
            judged = "under the logged disturbances" if self.replayed else judged
            words["Policy's return"] = (
                f"about {_shown(self.value)}, and probably between {_shown(self.low)} and "
                f"{_shown(self.high)}, {judged}"
            )
            words["Gain"] = (
                f"about {_shown(self.gain)} over the logged behaviour with the same luck, and "
                f"probably between {_shown(self.gain_low)} and {_shown(self.gain_high)}"
            )
        if self.held_out:
            grade = "good" if self.coverage >= WELL_COVERED else "partial"
            words["Coverage"] = (
                f"{grade if self.coverage >= BARELY_COVERED else 'poor'}: "
                f"{math.floor(100 * self.coverage)}% of the policy's steps are like logged ones"
            )
        if self.limits and self.held_out:
            words["Limits"] = (
                f"{self.breaches:.2%} of the policy's steps pass one in the model, and "
                f"{self.logged_breaches:.2%} of the logged steps did. They replace no interlock."
            )
        words["Verdict"] = self._advice()
        return words | ({"Notes": " ".join(self.notes)} if self.notes else {})

    def _advice(self) -> str:
        if self.reason is not None:
            return f"No estimate is given, and the policy is untested. {self._objection()}"
        advice = {
            "better": "The policy should do better than the logged behaviour.",
            "worse": "The policy would probably do worse than the logged behaviour.",
            "unclear": "This log cannot show that the policy beats the logged behaviour.",
        }[self.verdict]
        if not self.varied:
            advice += " The action hardly varies for given readings, so the policy copies it."
        elif self.imitates:
            advice += " It copies the log's usual action, as no bolder policy looked better."
        if self.verdict != "better" or self.coverage < WELL_COVERED:
            advice += " A longer log with more varied actions, or going on online, would help."
        return advice

    def _objection(self) -> str:
        names = listing(self.hidden)
        shift = (
            "Move that column up by one row"
            if "next_observation" in self.columns
            else "Give --reward-on-next-row"
        )
        return {
            "short log": "The log is too short to hold any of it out.",
            "late reward": f"{names} follows the action on the row above, not its own. {shift}.",
            "late action": "Each observation seems to be the result of the action on its own row, "
            "but must be what was seen before it. If so, move the action up by one row, and the "
            "reward too if that was written with it.",
            "cost on moves": f"{names} depends on how far the action moves, which the policy "
            "cannot see. Add the previous action to the observation.",
            "hidden state": f"Earlier rows tell much about {names} that the observation does not, "
            "as with a delay, a drift, a speed or a load that is not logged. Add the missing "
            "reading, or earlier rows' values, to the observation. If the plant was changed, fit "
            "only the rows since.",
            "integrator": "The logged action follows from earlier rows, as a PI loop's does, and "
            "never varies by chance, so its effect cannot be told from that of a load which is not "
            "logged. Log again with some dither on the action.",
            "changed plant": "In part of the log the action did far more or less than in the rest, "
            "as after an overhaul or with a valve that sticks. Fit only the rows since the change, "
            "with --where, or add the reading that tells the parts apart. If nothing changed, log "
            "again with more dither.",
            "flat reward": "Every step earns nothing, so the log cannot show what an event that "
            "it lacks would cost or earn.",
            "limits": "In the model it passes a limit more often than the logged behaviour did.",
            "poor coverage": "It goes where the log has not. A longer log with more varied "
            "actions, or going on online, would help.",
            "back-test": "The model does not reproduce the logged return, so it cannot judge "
            "another policy. A reading may be missing, or rare events may rule the return.",
        }[str(self.reason)]

    def __repr__(self) -> str:
        return "\n".join(f"{label}: {text}" for label, text in self.in_words().items())


def _shown(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"
