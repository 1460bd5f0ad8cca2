"""Searching an agent's settings with Optuna, then confirming the winner on fresh seeds."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pandas as pd

from fewstep.agents import Agent
from fewstep.core import limits
from fewstep.core.errors import SettingError
from fewstep.core.files import PathLike
from fewstep.core.settings import whole
from fewstep.experiments.cells import Cell, cell_for, places
from fewstep.experiments.layout import check_output, report_names
from fewstep.experiments.output import Comparison
from fewstep.experiments.protocol import PROTOCOL_KEYS
from fewstep.experiments.runner import Runner, runner_for
from fewstep.experiments.scores import Scores, measured, merit, ranked, scored
from fewstep.experiments.search_space import Space, default_space, parse_space
from fewstep.experiments.store import close_study
from fewstep.experiments.study import Study

_AT_ONCE = 4  # Trials asked for together. It is fixed, so results do not depend on the workers.
_DEFAULT_STEPS = 10_000


@dataclass(frozen=True, repr=False)
class Tuning:
    settings: Mapping[str, Any]
    """The winner's searched settings."""
    agent: Agent
    trials: pd.DataFrame
    confirmation: Comparison
    """The ``default`` agent and the ``tuned`` one, on seeds that the search never saw."""

    @property
    def verdict(self) -> str:
        """On the fresh seeds the winner is better or worse than the default, or it is unclear."""
        return str(self.confirmation.differences()["verdict"].iloc[0])

    @property
    def scores(self) -> dict[str, float]:
        """The mean measure of the default and of the winner, on the fresh seeds."""
        group = self.confirmation.scores
        means = measured(group, group[0].cell.place.protocol.rank_by).mean(axis=1)
        return {scores.cell.label: float(mean) for scores, mean in zip(group, means, strict=True)}

    def __repr__(self) -> str:
        scores = "{tuned:,.4g} against the default's {default:,.4g}".format(**self.scores)
        return f"<Tuning: {dict(self.settings)} scores {scores} on fresh seeds: {self.verdict}>"


def tune(
    env: Any,
    agent: str,
    *,
    space: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    env_options: Mapping[str, Any] | None = None,
    wrappers: Any = None,
    trials: int = 40,
    seeds: int = 5,
    fresh_seeds: int = 20,
    seed: int = 0,
    out: PathLike | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    progress: bool = False,
    **protocol: Any,
) -> Tuning:
    """Try ``trials`` settings on the same ``seeds``, then test the best against the default.

    ``space`` gives each searched setting a ``(low, high)``, a ``(low, high, "log")`` or a list of
    choices; by default it has the agent's main ones. ``settings`` stay fixed. The other keywords
    are a study's, such as ``steps``, ``metric`` and ``rank_by``.
    """
    for key in protocol.keys() - PROTOCOL_KEYS:
        raise SettingError(f"tune takes no {key!r}. An agent's settings go in settings={{...}}.")
    if not isinstance(agent, str):
        raise SettingError("tune takes an agent's name, with anything fixed in settings={...}.")
    budget = {} if protocol.get("steps") or protocol.get("episodes") else {"steps": _DEFAULT_STEPS}
    count, first = whole("trials", trials, most=limits.STUDY_CELLS), whole("seed", seed, least=0)
    searching, confirming = whole("seeds", seeds), whole("fresh_seeds", fresh_seeds)
    runs = (count + 1) * searching + 2 * confirming
    limits.refuse_past(limits.STUDY_RUNS, runs, "runs")
    start, fixed = first * (searching + confirming), dict(settings or {})
    study = Study.of(
        {"title": f"Tuning {agent}", "agents": agent, "rank_by": "average"}
        | {"wrappers": wrappers}
        | {"environments": {**(env_options or {}), "id": env}}
        | {"seeds": range(start, start + confirming)}
        | {"tuning_seeds": range(start + confirming, start + confirming + searching)}
        | {key: value for key, value in protocol.items() if value is not None}
        | budget
    )
    (place,) = places(study)
    points = len(place.protocol.marks) * runs
    limits.refuse_past(limits.STUDY_POINTS, points, "scores (runs x checkpoints)")
    default = cell_for(place, agent, "default", fixed)
    searched = default_space(agent, default, fixed) if space is None else parse_space(space, fixed)

    def candidate(choice: Mapping[str, Any]) -> Cell:
        return cell_for(place, agent, "tuned", fixed, tuned=choice)

    for name, dimension in searched.items():
        for value in dimension.extremes:
            candidate({name: value})  # A value that the agent refuses is found before any run.
    with _optuna_study(first) as search:
        folder = check_output(out, report_names([default]))
        with runner_for(
            [default], runs, folder, workers=workers, scheduler=scheduler, progress=progress
        ) as runner:
            tried = _search(runner, default, candidate, searched, study.tuning_seeds, count, search)
            winner = dataclasses.replace(ranked(tried)[0].cell, label="tuned", family="tuned")
            finalists = [default, winner]
            final = scored(finalists, runner.records(finalists, study.seeds, "Confirming"))
    results = Comparison(study, final, tried[1:], runner.tally.computed, runner.tally.reused)
    if folder is not None:
        results.save(folder)
        close_study(folder)
    return Tuning(winner.tuned, winner.agent, _trials_table(tried), results)


def _search(
    runner: Runner,
    default: Cell,
    candidate: Callable[[Mapping[str, Any]], Cell],
    space: Space,
    seeds: Sequence[int],
    trials: int,
    search: Any,
) -> list[Scores]:
    """The default's scores and then each trial's, all with the same floor."""
    cells, records = [default], runner.records([default], seeds, "Searching")
    for done in range(0, trials, _AT_ONCE):
        asked = [search.ask() for _ in range(min(_AT_ONCE, trials - done))]
        new = [candidate({k: span.suggest(it, k) for k, span in space.items()}) for it in asked]
        found = runner.records(new, seeds, f"Trial {done + 1} of {trials}")
        merits = merit(scored([default, *new], [records[0], *found]))[1:].mean(axis=1)
        for trial, value in zip(asked, merits, strict=True):
            search.tell(trial, value)
        cells, records = cells + new, records + found
    return scored(cells, records)


@contextmanager
def _optuna_study(seed: int) -> Iterator[Any]:
    try:
        import optuna
    except ImportError:
        raise SettingError("Tuning needs Optuna: pip install 'fewstep[tune]'.") from None
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        sampler = optuna.samplers.TPESampler(seed=seed % 2**32, constant_liar=True)
        yield optuna.create_study(direction="maximize", sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)


def _trials_table(tried: Sequence[Scores]) -> pd.DataFrame:
    """Trial 0 is the default."""
    measure = tried[0].cell.place.protocol.rank_by
    table = pd.DataFrame([dict(scores.cell.tuned) for scores in tried], range(len(tried)))
    table[measure] = measured(tried, measure).mean(axis=1)
    table["failed"] = [int(scores.failed.sum()) for scores in tried]
    return table.rename_axis("trial")
