"""Teaching a run from logged rows, so that its policy keeps to what they tried."""

from typing import Any, NamedTuple

import numpy as np

from fewstep.agents.batch.learner import BatchLearner
from fewstep.agents.batch.policy import LinearPolicy
from fewstep.agents.batch.tabular import LEAST, MOST
from fewstep.core.arrays import Floats, Ints
from fewstep.core.rows import columns_of
from fewstep.envs import Environment
from fewstep.logs import imitation
from fewstep.logs.support import Support
from fewstep.logs.trials import Candidate, Regressed, Replayed, Score, Trial, World, pairs_of
from fewstep.training.policy import score_table
from fewstep.training.run import Run

_STRAYING = 0.02


class Lesson(NamedTuple):
    """Some of a log's rows, in the layout of ``core.rows``."""

    rows: Floats
    blocks: Ints
    starts: Floats


class Taught(NamedTuple):
    policy: Candidate
    score: Score
    """How it does in a model of the very rows that it has learned from."""
    imitates: bool = False


def world_of(rows: Floats, spare: Floats, run: Run, rng: np.random.Generator) -> World:
    task = run.session.task
    if isinstance(run.session.trainee.learner, BatchLearner):
        return Regressed(rows, task, rng)
    return Replayed(rows, spare, task, rng)


def teach(run: Run, new: Floats, so_far: Lesson, trial: Trial) -> Taught:
    """Add the ``new`` rows, which are the last part of the lesson ``so_far``."""
    session = run.session
    learner: Any = session.trainee.learner
    world = world_of(so_far.rows, so_far.rows[:0], run, trial.rng)
    if not isinstance(learner, BatchLearner):
        # An untried action is valued at the lowest reward for ever. It must not tie with others.
        rewards, totals = columns_of(so_far.rows).rewards, learner.counts.totals
        span = max(rewards.max(), totals[MOST]) - min(rewards.min(), 0)
        totals[LEAST] = min(rewards.min(), 0) - 1e-6 * (span or 1.0)
    learner = learner.taught(new, t=session.steps, seed=run.seed)
    session.trainee = session.trainee._replace(learner=learner)
    if isinstance(learner, BatchLearner):
        return _anchor(run, learner, so_far, world, trial)

    scores = np.where(session.masks.remembered, -np.inf, score_table(session))
    greedy, tried = scores.argmax(axis=1), np.zeros(scores.shape, bool)
    tried.flat[pairs_of(so_far.rows, session.task)] = True
    policy = Candidate(
        lambda states: greedy[states[:, 0].astype(np.int64)],
        lambda states, actions: tried[states[:, 0].astype(np.int64), actions],
    )
    return Taught(policy, trial(policy, world, so_far.starts))


def _anchor(run: Run, learner: BatchLearner, lesson: Lesson, world: World, trial: Trial) -> Taught:
    """Hold the policy to actions tried nearby. If copying the log is safer still, do that."""
    session, champion = run.session, learner.champion
    support = Support(columns_of(lesson.rows), lesson.blocks, champion.basis, session.task)
    scores = champion.outputs_at(support.states)[:, 1:] @ learner.spread
    tried = support.tried(support.states)
    tried[np.arange(len(tried)), support.actions] = True
    permitted = np.where(tried, scores, -np.inf).argmax(axis=1)
    values = champion.weights[:, 0]
    if learner.scores_are_values:
        values = _fit(support, np.where(tried, scores, -np.inf).max(axis=1))

    def preferring(weights: Floats) -> LinearPolicy:
        if learner.scores_are_values:  # The best score must still be about the state's value.
            weights = values[:, None] + weights * 1e-4 * np.abs(scores).max()
        own = np.column_stack([values, weights @ np.linalg.pinv(learner.spread)])
        return champion._replace(weights=np.ascontiguousarray(own))

    def candidate(policy: LinearPolicy) -> Candidate:
        def act(states: Floats) -> Ints:
            own = support.features(states) @ policy.weights[:, 1:] @ learner.spread
            return np.asarray(np.where(support.untried, -np.inf, own).argmax(axis=1))

        return Candidate(act, support.covers)

    strays = (permitted != scores.argmax(axis=1)).mean() > _STRAYING
    if strays or (support.untried.any() and isinstance(run.env, Environment)):
        champion = preferring(support.imitating(permitted))
    rivals = champion, preferring(support.imitating())
    own, copied = (trial(candidate(rival), world, lesson.starts) for rival in rivals)
    imitates = copied.likely > own.likely
    learner = learner._replace(champion=rivals[imitates])
    session.trainee = session.trainee._replace(learner=learner)
    if not isinstance(run.env, Environment):
        # A mask in use is renewed at each real step, so going on online lifts this one.
        session.masks.remembered, session.masks.in_use = (
            support.untried,
            bool(support.untried.any()),
        )
    return Taught(candidate(learner.champion), copied if imitates else own, imitates)


def _fit(support: Support, values: Any) -> Floats:
    features = support.features(support.states)
    return imitation.mean_level(features, values, np.ones(features.shape[1]))
