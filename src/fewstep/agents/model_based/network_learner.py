"""``auto`` once its networks have started. It acts in NumPy, and only a refit imports JAX.

Until the networks clearly beat the linear policy, that one goes on being refitted, and is the one
recommended whenever it is the better. Its explorer keeps its share of the real steps until then, or
until an episode has terminated, since it is the better at finding a distant goal.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from fewstep.agents.batch.learner import CAPACITY, BatchLearner
from fewstep.agents.model_based.coding import ActionCoding, Scaling
from fewstep.agents.model_based.exploration import explore, next_noise
from fewstep.core.admissible import Admissible, forbidden_in
from fewstep.core.arrays import Action, Flags, Floats, Ints, Reals, State
from fewstep.core.buffer import IMAGINED, STEP, Buffer
from fewstep.core.bulk import SINGLE, one_blas_thread
from fewstep.core.formula import Formula
from fewstep.core.jit import Uncompiled, kernel, part
from fewstep.core.learner import Learner
from fewstep.core.log import Log
from fewstep.core.rng import Rng
from fewstep.core.task import Transition
from fewstep.core.trees import leaves, tree_of
from fewstep.models.dataset import tamed
from fewstep.models.ensemble.samples import Samples
from fewstep.models.ensemble.settings import Settings, next_network_refit
from fewstep.planning.gradient.policy import Critic, Policy
from fewstep.planning.linear_policy import LinearPolicy
lazy from fewstep.agents.model_based import contest
lazy from fewstep.agents.model_based.ensemble_refit import Learned, refit
lazy from fewstep.models.ensemble.compiling import on_one_core

REFIT_AT, LINEAR_LEADS, LINEAR_RETIRED, NETWORKS_RETIRED = range(4)
_CAPACITY = 2**17  # rows, once the linear policy has retired
_BEHIND, _AHEAD = -1.0, 2.0  # the networks' lead over the linear policy, in standard errors
_SETTLED_FROM = 1000  # From this step on, the linear policy retires as soon as it is beaten.


class Acting(NamedTuple):
    """What is needed between refits."""

    scaling: Scaling
    behaviour: Policy
    best: Policy
    critic: Critic
    daring: Reals


class Networks(Uncompiled):
    def __init__(self, settings: Settings, coding: ActionCoding) -> None:
        self.settings, self.coding = settings, coding
        self.acting: Acting | None = None
        self.training: dict[str, Reals] = {}
        """The leaves of what a refit goes on from, whose types would import JAX."""

    def arrays(self, name: str) -> Iterator[tuple[str, Reals]]:
        yield from leaves(self.acting, f"{name}.acting")
        yield from ((f"{name}.{key}", array) for key, array in self.training.items())

    def restore(self, name: str, saved: Mapping[str, Reals]) -> None:
        self.acting = tree_of(Acting | None, f"{name}.acting", saved)
        own = (key for key in saved if key.startswith(f"{name}.training."))
        self.training = {key.removeprefix(f"{name}."): saved[key] for key in own}


@part(saved=["networks"], saved_as={"linear": "", "clock": "contest", "noise": "action_noise"})
class NetworkLearner(NamedTuple):
    linear: BatchLearner  # which also keeps the buffer
    networks: Networks
    clock: Ints  # indexed by the names above
    noise: Floats

    @property
    def admissible(self) -> Admissible:
        return self.linear.admissible

    @property
    def leader(self) -> Acting | None:
        """The networks, unless the linear policy is the one to recommend."""
        return None if self.clock[LINEAR_LEADS] else self.networks.acting

    def begin(self, state: State, t: int) -> None:
        self.linear.begin(state, t)

    def act(self, state: State, t: int, rng: Rng) -> Action:
        if self.linear.is_exploring(t):
            return self.linear.act(state, t, rng)
        acting, coding = self.networks.acting, self.networks.coding
        generator, reals = np.random.default_rng(rng.below(2**52)), coding.layout.reals
        self.noise[:] = next_noise(self.noise, float(acting.daring) if acting else 0, generator)
        forbidden = forbidden_in(self.admissible, state)
        policy, point = (
            (acting.behaviour, acting.scaling.encode(state)) if acting else (None, state)
        )
        code = explore(policy, coding.layout, point, coding.allowed(forbidden), self.noise)
        # A mask may forbid a combination of choices that it allows one by one.
        level = np.where(forbidden, -1, coding.one_hots @ code[reals:]).argmax()
        return coding.action(int(level), code[:reals])

    def learn(self, step: Transition, t: int, rng: Rng) -> tuple[float, int]:
        return self.linear.learn(step, t, rng)

    def backup(self, step: Transition, t: int, rng: Rng) -> None:
        self.linear.backup(step, t, rng)

    def reflect(self, step: Transition, real_action: Action, t: int, rng: Rng) -> None:
        self.linear.backup(step, t, rng)

    def score(self, state: State, scores: Floats) -> None:
        scores[:] = self._preferred(state)[0]

    def action_at(self, state: State, level: int) -> Action:
        return self._placed(level, self._preferred(state)[1])

    def greedy(self, state: State, forbidden: Flags) -> Action:
        scores, reals = self._preferred(state)
        return self._placed(int(np.where(forbidden, -np.inf, scores).argmax()), reals)

    def value(self, state: State, admissible: Admissible) -> float:
        if self.leader is None:
            return float(self._linear_outputs(state)[0])
        return float(self.leader.critic(self.leader.scaling.encode(state)))

    def _preferred(self, state: State) -> tuple[Floats, Floats | None]:
        """A score for each level, and the continuous dimensions if they lie between levels."""
        if self.leader is None:
            return self._linear_outputs(state)[1:] @ self.linear.spread, None
        coding, point = self.networks.coding, self.leader.scaling.encode(state)
        means, _, logits = self.leader.best.distribution(coding.layout, point, True)
        return coding.one_hots @ logits, np.tanh(means)

    def _placed(self, level: int, reals: Floats | None) -> Action:
        if reals is None:
            return self.linear.levels.action(level)
        return self.networks.coding.action(level, reals)

    def _linear_outputs(self, state: State) -> Floats:
        _evaluate(self.linear.policies.best, state, self.linear.outputs)
        return self.linear.outputs

    def log(self) -> Log:
        return self.linear.log()

    def parameters(self) -> tuple[Floats, ...]:
        weights, steps = self.linear.parameters()
        if self.leader is None:
            return weights, steps
        return *(array.astype(float) for _, array in leaves(self.leader.best.network, "")), steps

    def formula(self) -> Formula:
        if self.leader is None:
            return self.linear.formula()
        coding, (centre, unit) = self.networks.coding, self.leader.scaling
        formula = self.leader.best.formula(coding.one_hots)
        return formula | {"origin": centre, "unit": unit, "continuous": ~coding.space.whole}

    def ready(self, t: int) -> bool:
        return bool(t < self.clock[REFIT_AT] and self.linear.has_room())

    def serviced(self, t: int) -> Learner:
        rng, retired = self.linear.generator(t), self.clock[LINEAR_RETIRED]
        with one_blas_thread():
            linear = self.linear.thinned_to(_CAPACITY if retired else CAPACITY, rng)
            learner = self._replace(linear=linear)
            if t >= self.clock[REFIT_AT]:
                learner = learner._refitted(t, rng)
        if learner.clock[NETWORKS_RETIRED]:
            return learner.linear.with_room()
        return learner._replace(linear=learner.linear.with_room())

    def _refitted(self, t: int, rng: np.random.Generator) -> NetworkLearner:
        with on_one_core():
            old, buffer = self.networks, tamed(self.linear.buffer)
            scaling = old.acting.scaling if old.acting else Scaling.of(buffer.filled()[0].states)
            before = tree_of(Learned | None, "training", old.training)
            data = _samples(buffer, scaling, old.coding)
            learned = refit(before, data, t, old.coding.layout, old.settings, rng)
            new = Networks(old.settings, old.coding)
            new.training = dict(leaves(learned, "training"))
            new.acting = Acting(
                scaling, learned.behaviour, learned.best, learned.critic, learned.daring
            )
            learner = self._replace(networks=new, clock=self.clock.copy())
            learner.clock[REFIT_AT] = next_network_refit(t)
            if before is None or self.clock[LINEAR_RETIRED] or not self.linear.is_due(t):
                return learner
            return learner._contested(new.acting, before, buffer, t, rng)

    def _contested(
        self, acting: Acting, before: Learned, buffer: Buffer, t: int, rng: np.random.Generator
    ) -> NetworkLearner:
        """Refit the linear policy too, and see which leads. ``before`` is the previous refit."""
        linear, coding = self.linear.refitted(t, rng), self.networks.coding
        model = contest.EnsembleInOwnUnits(before.model(), acting.scaling, coding)
        unseen = t - int(before.steps)
        lead, ridge_predicts = contest.verdict(linear, acting.best, model, buffer, unseen, t, rng)
        self.clock[LINEAR_LEADS] = lead < _BEHIND
        self.clock[LINEAR_RETIRED] = lead > _AHEAD and t >= _SETTLED_FROM
        needless = not (lead > _AHEAD or coding.space.is_vector) and ridge_predicts
        self.clock[NETWORKS_RETIRED] = needless and t >= contest.AMPLE
        return self._replace(linear=linear)._with_explorer_if_needed()

    def _with_explorer_if_needed(self) -> NetworkLearner:
        if self.clock[LINEAR_RETIRED] or self.linear.buffer.filled()[0].terminated.any():
            self.linear.stop_exploring()
        return self

    def check(self) -> None:
        """A file's networks are tried once, since NumPy checks their shapes."""
        if (acting := self.networks.acting) is not None:
            for policy in (acting.behaviour, acting.best):
                policy.distribution(self.networks.coding.layout, acting.scaling.centre, True)


def network_learner(linear: BatchLearner, settings: Settings, *, alone: bool) -> NetworkLearner:
    """Unless the networks start ``alone``, ``linear`` leads at first."""
    coding, steps = ActionCoding(linear.actions), linear.buffer.filled()[0]
    first = 0 if len(steps.rewards) else next_network_refit(0)
    clock = np.array([first, not alone, alone, False], np.int64)
    noise = np.zeros(coding.layout.size)
    return NetworkLearner(
        linear, Networks(settings, coding), clock, noise
    )._with_explorer_if_needed()


@kernel
def _evaluate(policy: LinearPolicy, state: State, outputs: Floats) -> None:
    policy.evaluate(state, outputs)


def _samples(buffer: Buffer, scaling: Scaling, coding: ActionCoding) -> Samples:
    steps, labels, forbidden = buffer.filled()
    everything = np.ones((len(labels), coding.one_hots.shape[1]), bool)
    return Samples(
        scaling.encode(steps.states).astype(SINGLE),
        coding.encode(coding.space.numbers(steps.actions)),
        steps.rewards.astype(SINGLE),
        scaling.encode(steps.successors).astype(SINGLE),
        steps.terminated,
        steps.truncated,
        (labels[:, STEP] == 0) & (labels[:, IMAGINED] == 0),
        coding.allowed(forbidden) if forbidden.any() else everything,
    )
