"""A finished study, as tidy tables."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fewstep.core.arrays import Floats
from fewstep.core.settings import one_of
from fewstep.experiments import statistics
from fewstep.experiments.cells import Cell, spell
from fewstep.experiments.fingerprints import versions
from fewstep.experiments.protocol import COLUMNS, MEASURES
from fewstep.experiments.scores import Scores, measured, normalised
from fewstep.experiments.study import Study
from fewstep.training.run import Run

_VERDICT_LEVEL = 0.05
_DIFFERENCES = ["environment", "agent", "baseline", "measure"]


@dataclass(frozen=True, repr=False)
class Results:
    """Every table but ``timings`` is the same, bit for bit, however the study was run."""

    study: Study
    scores: Sequence[Scores]
    candidates: Sequence[Scores]
    """The runs on tuning seeds, by which tuned settings were chosen."""
    computed: int
    reused: int
    """How many runs were made now, and how many were found in the output folder."""

    def __repr__(self) -> str:
        shown = ["environment", "agent", "runs", "failed", "iqm", "iqm_low", "iqm_high", "mean"]
        return self.summary[shown].to_string(index=False, max_rows=60, float_format="{:.5g}".format)

    @cached_property
    def groups(self) -> dict[str, list[Scores]]:
        """The cells on each environment."""
        groups: dict[str, list[Scores]] = {}
        for scores in self.scores:
            groups.setdefault(scores.cell.place.label, []).append(scores)
        return groups

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each run: its settings, its seed, its scores and the versions that made it."""
        return _runs_table(self.scores, self.study.seeds)

    @cached_property
    def tuning(self) -> pd.DataFrame:
        """Like ``runs``, for the runs that chose the tuned settings."""
        if not self.candidates:
            return self.runs.iloc[:0]
        return _runs_table(self.candidates, self.study.tuning_seeds)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """A row for each checkpoint of each run. ``score`` is the metric with its gaps filled."""
        marks = [scores.cell.place.protocol.marks for scores in self.scores]
        seeds = np.array(self.study.seeds)
        table = _repeated(_labels(self.scores), [len(seeds) * len(m) for m in marks])
        table["seed"] = np.concatenate([np.repeat(seeds, len(m)) for m in marks])
        table["checkpoint"] = np.concatenate([np.tile(m, len(seeds)) for m in marks])
        for name in COLUMNS:
            table[name] = np.concatenate([scores.column(name).ravel() for scores in self.scores])
        table["score"] = np.concatenate([scores.score.ravel() for scores in self.scores])
        return table.astype({"steps": "int64", "episodes": "int64"})

    @cached_property
    def timings(self) -> pd.DataFrame:
        """The seconds that each run spent. A composition's first run includes compiling."""
        seconds = np.array([record[2:4] for scores in self.scores for record in scores.records])
        table = self.runs[["environment", "agent", "seed"]]
        return table.assign(training=seconds[:, 0], testing=seconds[:, 1])

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each cell. Failed runs are in every figure, at the floor score."""
        final, average, steps = (np.array([getattr(s, m) for s in self.scores]) for m in MEASURES)
        table = _settings(self.scores)
        table["runs"], table["failed"] = final.shape[1], [s.failed.sum() for s in self.scores]
        estimates = {
            "iqm": statistics.interquartile_mean(final),
            "mean": statistics.mean(final),
            "average": statistics.mean(average),
        }
        if not np.isnan(steps).all():
            table["reached"] = np.where(np.isnan(steps[:, 0]), np.nan, np.isfinite(steps).sum(1))
            estimates["median_steps"] = statistics.median(steps)
        for name, estimate in estimates.items():
            table[name], table[f"{name}_low"], table[f"{name}_high"] = estimate
        return table

    @cached_property
    def pooled(self) -> pd.DataFrame:
        """A row for each agent that ran on every environment: the IQM of its normalised scores."""
        by_agent: dict[str, list[Floats]] = {}
        for group in self.groups.values():
            for scores, row in zip(group, normalised(group), strict=True):
                by_agent.setdefault(scores.cell.label, []).append(row)
        whole = {label: rows for label, rows in by_agent.items() if len(rows) == len(self.groups)}
        samples = np.array([*whole.values()])
        estimate = statistics.pooled_interquartile_mean(samples) if whole else None
        value, low, high = np.empty((3, 0)) if estimate is None else np.array(estimate)
        table = pd.DataFrame({"agent": [*whole], "environments": len(self.groups)})
        return table.assign(iqm=value, iqm_low=low, iqm_high=high)

    def differences(self, baseline: str | None = None, measure: str | None = None) -> pd.DataFrame:
        """Each agent less the ``baseline``, seed by seed, with a verdict.

        By default these are the study's baseline, or each environment's first agent, and the
        measure that it ranks by.
        """
        baseline = baseline or self.study.baseline
        if baseline is not None:
            one_of("baseline", baseline, {scores.cell.label: None for scores in self.scores})
        rows, gaps, signs = [], [], []
        for place, group in self.groups.items():
            labels, protocol = [s.cell.label for s in group], group[0].cell.place.protocol
            base = labels.index(baseline) if baseline in labels else 0
            name = one_of("measure", measure or protocol.rank_by, MEASURES)
            values = measured(group, name)
            for k, label in enumerate(labels):
                if k != base and not np.isnan(values[k]).any():
                    rows.append((place, label, labels[base], name))
                    gaps.append(values[k] - values[base])
                    signs.append(-1 if name == "steps_to_threshold" else 1)
        table = pd.DataFrame(rows, columns=_DIFFERENCES)
        paired, sign = np.reshape(gaps, (len(rows), len(self.study.seeds))), np.array(signs)
        return table.assign(**_judged(paired, sign))

    def cell(self, environment: str, agent: str) -> Scores:
        """The runs of one agent on one environment, as arrays."""
        group = self.groups[one_of("environment", environment, self.groups)]
        by_label = {scores.cell.label: scores for scores in group}
        return by_label[one_of("agent", agent, by_label)]

    def replay(self, environment: str, agent: str, seed: int | None = None) -> Run:
        """Train one of the study's runs again, to the same result, and return it."""
        scores, seeds = self.cell(environment, agent), self.study.seeds
        row = 0 if seed is None else seeds.index(int(one_of("seed", str(seed), [*map(str, seeds)])))
        run = Run(scores.cell.place.source.environment(), scores.cell.agent, seed=seeds[row])
        return run.train(int(scores.column("steps")[row, -1]), progress=False)


def _judged(paired: Any, sign: Any) -> dict[str, Any]:
    value, low, high = statistics.mean(paired)
    chance = statistics.adjusted_p_values(paired)
    clear = (chance < _VERDICT_LEVEL) & (low * high > 0)
    return {
        "difference": value,
        "low": low,
        "high": high,
        "wins": (paired * sign[:, None] > 0).sum(axis=1),
        "losses": (paired * sign[:, None] < 0).sum(axis=1),
        "p_adjusted": chance,
        "verdict": np.where(clear, np.where(value * sign > 0, "better", "worse"), "unclear"),
    }


def _labels(scored: Sequence[Scores]) -> pd.DataFrame:
    labels = [(scores.cell.place.label, scores.cell.label) for scores in scored]
    return pd.DataFrame(labels, columns=["environment", "agent"])


def _settings(scored: Sequence[Scores]) -> pd.DataFrame:
    """The labels, and a column for each setting that the study names."""

    def named(cell: Cell) -> dict[str, Any]:
        given = {f"env_{key}": value for key, value in cell.place.options.items()} | {**cell.given}
        return {k: v if isinstance(v, int | float) else spell(v) for k, v in given.items()}

    return _labels(scored).join(pd.DataFrame([named(scores.cell) for scores in scored]))


def _repeated(table: pd.DataFrame, counts: int | Sequence[int]) -> pd.DataFrame:
    return table.loc[table.index.repeat(counts)].reset_index(drop=True)


def _runs_table(scored: Sequence[Scores], seeds: Sequence[int]) -> pd.DataFrame:
    table = _repeated(_settings(scored), len(seeds))
    table.insert(2, "seed", np.tile(seeds, len(scored)))
    for name in ("steps", "episodes"):
        table[name] = np.concatenate([s.column(name)[:, -1] for s in scored]).astype(np.int64)
    for name in (*MEASURES, "failed"):
        table[name] = np.concatenate([getattr(scores, name) for scores in scored])
    table["failure"] = [record.failure for scores in scored for record in scores.records]
    described = np.array([json.dumps(scores.cell.description) for scores in scored], object)
    table["settings"] = pd.Categorical(np.repeat(described, len(seeds)))
    table["versions"] = ", ".join(f"{name} {number}" for name, number in versions().items())
    return table
