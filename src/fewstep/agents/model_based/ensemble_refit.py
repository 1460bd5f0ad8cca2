"""One refit: fit the model, improve the actor in it, and judge which policy to recommend."""

from typing import NamedTuple, cast

import jax
import numpy as np

from fewstep.agents.model_based.novelty import count_clues, visits_to
from fewstep.core.arrays import Array
from fewstep.models.ensemble.calibration import overconfidence
from fewstep.models.ensemble.dynamics import Baseline, Ensemble
from fewstep.models.ensemble.fitting import Fit, fit_model, new_fit
from fewstep.models.ensemble.potential_fit import PotentialFit, fit_potential
from fewstep.models.ensemble.samples import ActionLayout, Samples, Scale
from fewstep.models.ensemble.settings import Settings
from fewstep.planning.gradient.actor_critic import ActorCritic, new_actor_critic
from fewstep.planning.gradient.improvement import improve
from fewstep.planning.gradient.objective import Goal
from fewstep.planning.gradient.policy import Critic, Policy
from fewstep.planning.gradient.risk import Risk
from fewstep.planning.gradient.selection import play

_HEAD_START = 100  # The first refit gets the updates of this many more steps.
_GENTLE_STEPS = 1000
_ENOUGH_CLUES = 5
_ENDINGS_TO_BELIEVE = 35
_AVERAGING = 0.3
_LONGEST_PLAY = 1000


class Learned(NamedTuple):
    """All that passes from one refit to the next: a tree of NumPy arrays.

    A saved run names the arrays by these fields, and by those of the types within.
    """

    steps: Array
    potential_fit: PotentialFit
    model_fit: Fit
    baseline: Baseline
    actor_critic: ActorCritic | None
    """None until the rewards have given a clue."""
    explorer: ActorCritic | None
    """Seeks novelty, until the rewards have given enough clues."""
    behaviour: Policy
    """The explorer or else the latest actor, which takes the next real steps."""
    average: Policy
    """A running average of the actors' weights, which no one model's flaws have shaped."""
    best: Policy
    """The policy to recommend."""
    critic: Critic
    daring: Array
    """From 0 to 1: how fast the actor changes, how far it strays and how long its noise lasts."""

    def model(self) -> Ensemble:
        return Ensemble(self.baseline, self.model_fit.networks, self.potential_fit.trusted())


def refit(
    learned: Learned | None,
    data: Samples,
    steps: int,
    layout: ActionLayout,
    settings: Settings,
    rng: np.random.Generator,
) -> Learned:
    """What is known after ``steps`` real steps, of which ``data`` are those kept."""
    new = steps - int(learned.steps) if learned else steps + _HEAD_START
    work = settings.work(steps) * new
    first = data.first_rows()
    starts, longest = data.states[first], np.diff(first, append=len(data.states)).max()
    length = min(longest if data.truncated.any() else _LONGEST_PLAY, _LONGEST_PLAY, 8 * new)
    runaway = data.runaway_rows()
    # Only where large actions have proved ruinous does the noise shrink with the useful ones.
    reach = data.reach() if runaway.any() else np.ones(layout.reals, np.float32)
    data = data.rows(~runaway)
    if learned and (np.ptp(data.states, axis=0) < learned.average.states.spread).all():
        # The states now span a small part of what they did, so the networks are far too coarse.
        learned, work = None, work + settings.work(steps) * _HEAD_START

    potential_fit = fit_potential(learned.potential_fit if learned else None, data, new, work, rng)
    model_fit = learned.model_fit if learned else new_fit(data, settings, rng)
    potential, earlier = potential_fit.trusted(), learned.baseline.states if learned else None
    model_fit, model = fit_model(model_fit, data, potential, work, settings, rng, earlier)
    if learned:
        factors = overconfidence(learned.model(), data.rows(slice(-new, None)), rng)
        model = model._replace(baseline=model.baseline._replace(overconfidence=factors))
    baseline, hopeful = model.baseline, _hopeful(model, data)
    # An early blunder would spoil a long first episode, and all that is learned from it.
    daring = min(steps / _GENTLE_STEPS, 1.0) if len(starts) == 1 else 1.0

    def improved(learner: ActorCritic | None, goal: Goal) -> ActorCritic:
        rewards = baseline.rewards if goal.novelty is None else Scale.of(np.array([0, 1]))
        learner = learner or new_actor_critic(
            baseline._replace(rewards=rewards), layout, settings, rng
        )
        learner = improve(learner, hopeful, data, layout, daring * work, goal, settings, rng)
        return cast(ActorCritic, jax.device_get(learner))

    discount = settings.discount(steps, bold=baseline.tempts_to_stand_still())
    if settings.gamma is None and data.truncated.any():
        discount = min(discount, 1 - 1 / int(longest))
    # In episodes of fixed length, the potential counts only once, at the end.
    patience = discount if data.terminated.any() else max(discount, 1 - 1 / int(longest))
    goal = Goal(discount, patience, reach, Risk.of(data, baseline.rewards, daring))
    learner = improved(learned.actor_critic if learned else None, goal)
    behaviour = latest = Policy(learner.actor, baseline.states)

    explorer = learned.explorer if learned else None
    clues = count_clues(data) if explorer or not learned else _ENOUGH_CLUES
    if clues < _ENOUGH_CLUES:
        novelty = visits_to(baseline.states.standardise(data.successors), rng)
        explorer = improved(explorer, goal._replace(reach=np.ones_like(reach), novelty=novelty))
        # Its turns thin out with each clue, since what is novel may lie far from any goal.
        if rng.random() < 0.5**clues:
            behaviour = Policy(explorer.actor, baseline.states)

    average = _blend(learned.average, latest) if learned else latest
    rivals = [learned.best if learned else latest, average, latest]
    scores = play(model, rivals, layout, starts, int(length), rng).mean(axis=1)
    return Learned(
        steps=np.asarray(steps),
        potential_fit=potential_fit,
        model_fit=jax.device_get(model_fit),
        baseline=baseline,
        # Without a clue it has learned only to do nothing, so it will start afresh.
        actor_critic=learner if clues else None,
        explorer=explorer if clues < _ENOUGH_CLUES else None,
        behaviour=behaviour,
        average=average,
        best=rivals[scores.argmax()],
        critic=Critic(learner.critic, baseline.states, *learner.units[:2], model.potential),
        daring=np.asarray(daring),
    )


def _blend(average: Policy, latest: Policy) -> Policy:
    blended: Policy = jax.tree.map(lambda old, new: old + _AVERAGING * (new - old), average, latest)
    return blended


def _hopeful(model: Ensemble, data: Samples) -> Ensemble:
    """The model, with the penalty for terminating scaled down until that has often been paid.

    After a few crashes, a policy would otherwise never again come near enough to learn to land.
    """
    ended, final = data.terminated, model.baseline.final_rewards
    if ended.all() or not ended.any():
        return model
    penalty = max(model.baseline.rewards.centre - np.median(data.rewards[ended]), 0)
    relief = np.float32(penalty * np.exp(-ended.sum() / _ENDINGS_TO_BELIEVE))
    final = Scale(final.centre + relief, final.spread, final.low + relief, final.high + relief)
    return model._replace(baseline=model.baseline._replace(final_rewards=final))
