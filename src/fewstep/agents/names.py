"""Agents by name. A name is shorthand for a composition, and each setting finds its own part."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

from fewstep.agents.actor_critic.settings import ActorCritic, paper_preset
from fewstep.agents.base import Agent
from fewstep.agents.lspi import LSPI
from fewstep.agents.model_based.settings import Auto
from fewstep.agents.td.exploration import Softmax
from fewstep.agents.td.settings import TDControl
from fewstep.core.descriptions import from_description
from fewstep.core.errors import SettingError
from fewstep.core.settings import one_of
from fewstep.critics import ILSTD, LSTD, RLSTD, TD
from fewstep.opposition import as_opposition


class Named(NamedTuple):
    summary: str
    make: Callable[[], Agent]


AGENTS = {
    "auto": Named("Least-squares model and actor-critic; needs no tuning", Auto),
    "lspi": Named("Least-squares policy iteration", LSPI),
    "q-learning": Named("One-step off-policy TD control", lambda: TDControl("greedy")),
    "sarsa": Named("One-step on-policy TD control", lambda: TDControl("on-policy")),
    "q-lambda": Named("Watkins's Q(λ)", lambda: TDControl("greedy", lam=0.8)),
    "sarsa-lambda": Named("Sarsa(λ)", lambda: TDControl("on-policy", lam=0.8)),
    "expected-sarsa": Named("Sarsa, averaged over the next action", lambda: TDControl("expected")),
    "double-q": Named("Q-learning without maximisation bias", lambda: TDControl("double")),
    "true-online-sarsa": Named(
        "True online Sarsa(λ)", lambda: TDControl("on-policy", lam=0.8, trace="dutch")
    ),
    "differential-sarsa": Named(
        "Sarsa for the average reward", lambda: TDControl("on-policy", gamma=1.0, beta=0.01)
    ),
    "ac-td": Named("Actor-critic with a TD(λ) critic", lambda: ActorCritic(TD())),
    "ac-lstd": Named("Actor-critic with an LSTD(λ) critic", lambda: ActorCritic(LSTD())),
    "ac-rlstd": Named("Actor-critic with a recursive LSTD(λ) critic", lambda: ActorCritic(RLSTD())),
    "ac-ilstd": Named(
        "Actor-critic with an incremental LSTD(λ) critic", lambda: ActorCritic(ILSTD())
    ),
}

_PARTS = ("critic", "actor", "exploration", "opposition", "features")


def agent(name: str = "auto", **settings: Any) -> Agent:
    """The agent called ``name``, with any of its settings changed.

    >>> agent("ac-rlstd", gamma=0.9, rho=500).critic
    RLSTD(rho=500, mu=1.0)
    """
    chosen: Any = AGENTS[one_of("agent", name, AGENTS)].make()
    settings = {key: from_description(key, value) for key, value in settings.items()}
    if isinstance(chosen, ActorCritic) and (preset := settings.pop("preset", None)) is not None:
        one_of("preset", preset, ["paper"])
        chosen = paper_preset(chosen.critic.name)
    if isinstance(chosen, TDControl) and "temperature" in settings:
        if "epsilon" in settings:
            raise SettingError("Give epsilon or temperature: they are two ways to explore.")
        chosen = dataclasses.replace(chosen, exploration=Softmax())
    if name == "true-online-sarsa" and settings.get("trace", "dutch") != "dutch":
        raise SettingError(f"{name} has a dutch trace. For another, use sarsa-lambda.")
    if "opposition" in settings:
        settings["opposition"] = as_opposition(settings["opposition"])

    # Whole parts are swapped in first, so that the other settings can then reach into them.
    for key in sorted(settings, key=lambda key: key not in _PARTS):
        owners = _owners(chosen)
        if key not in owners:
            one_of(f"{name} setting", key, [it for it in _listed(chosen) if it != key])
        change = {key: settings[key]}
        if parts := owners[key]:
            change = {part: dataclasses.replace(getattr(chosen, part), **change) for part in parts}
        chosen = dataclasses.replace(chosen, **change)
    return chosen  # type: ignore[no-any-return]


def setting_names(name: str) -> list[str]:
    """What ``agent(name, ...)`` takes. Opposition and features bring more of their own."""
    return _listed(AGENTS[name].make())


def _listed(chosen: Any) -> list[str]:
    extra = {ActorCritic: ["preset"], TDControl: ["temperature"]}.get(type(chosen), [])
    return sorted({*_owners(chosen), *extra} - {"actor", "exploration"})


def as_agent(given: Agent | str) -> Agent:
    if isinstance(given, str):
        return agent(given)
    if isinstance(given, type) or not isinstance(given, Agent):
        raise SettingError(f"An agent is a name or the result of fs.agent(...), not {given!r}.")
    return given


def _owners(chosen: Any) -> dict[str, list[str]]:
    """For each setting, the parts that have it; none if it is the agent's own."""
    owners: dict[str, list[str]] = {}
    for part in _PARTS:
        if dataclasses.is_dataclass(getattr(chosen, part, None)):
            for field in dataclasses.fields(getattr(chosen, part)):
                owners.setdefault(field.name, []).append(part)
    own = {field.name for field in dataclasses.fields(chosen)} - {"target", "critic"}
    if isinstance(chosen, TDControl) and chosen.lam is None:
        own -= {"lam", "trace"}
    if isinstance(chosen, TDControl) and chosen.beta is None:
        own -= {"beta"}
    return dict(sorted((owners | {key: [] for key in own}).items()))
