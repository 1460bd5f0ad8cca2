"""From a loop's log to its controller: the candidates, the choice, and the run that takes it."""

from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from fewstep.agents.offline import LinearLearner
from fewstep.core.actions import Actions
from fewstep.core.arrays import Flags, Floats
from fewstep.core.history import History
from fewstep.core.limits import LOOP_SIGNALS
from fewstep.core.log import Log, RewardFormula, thinned
from fewstep.core.reading_limits import Limits
from fewstep.core.rows import Transitions
from fewstep.core.task import Countable, Task
from fewstep.features.placed import Basis, PlacedFeatures, place_features
from fewstep.logs.cloning import preferring, regressed
from fewstep.logs.estimate import Estimate
from fewstep.logs.loops.behaviour import Behaviour
from fewstep.logs.loops.judging import Judge, Trial
from fewstep.logs.modelled import Modelling, install
from fewstep.logs.returns import LoggedReturn
from fewstep.logs.scoring import Split
from fewstep.logs.support import never_tried
from fewstep.models.loops.outside import outside_inputs, without_doubtful
from fewstep.models.loops.plant import Plant
from fewstep.models.loops.record import Record
from fewstep.models.loops.rewards import LearnedReward, paid_for
from fewstep.models.markov import Memory
from fewstep.planning.tuning import LinearControl, Tuner
from fewstep.training.assessment import BARELY_COVERED
from fewstep.training.run import Run

_FEWEST_STEPS, _SETTLED = 300, 3
_RATES = (1 / 4, 1 / 16)  # of a controller's fading averages
_WORTH_IT = 0.05  # the gain, as a logarithm, for which a less simple controller is preferred
_CENTRES, _VALUED, _RESTART = 16, 4000, 100
_NEGLIGIBLE = 1e-3  # of the rewards' variance

NO_EFFECT = "No reading is seen to answer the action."
UNEXCITED = "A replay needs dither or set-point steps that show what the action does."
_MISALIGNED = "A replay needs rewards that vary, and that stand on the row of their action."
_WHOLE_STATE = "Its readings are the whole state, so the agent's own model was used."


class Choice(NamedTuple):
    trial: Trial
    basis: Basis
    preferences: Floats
    history: History | None


class Loop:
    @classmethod
    def of(
        cls,
        log: Log,
        logged: LoggedReturn,
        task: Task,
        memory: Memory,
        named: Flags | None,
        limits: Limits,
        rng: np.random.Generator,
    ) -> Loop | str:
        """The loop, or else why the log is not replayed.

        The agent's own model does better where the observation is the whole state, and the actions
        are choices or the episodes have no outside inputs.
        """
        is_markov = memory.cause is None
        if isinstance(task.observations, Countable) or log.terminated.any():
            return "A replay needs continuous readings, and no termination."
        if log.observations.shape[1] + log.actions.shape[1] > LOOP_SIGNALS:
            return f"A replay takes at most {LOOP_SIGNALS} readings and actions."
        if memory.cause == "late action" or not np.ptp(log.rewards):
            return _MISALIGNED
        if is_markov and task.action_space.whole.any():
            return _WHOLE_STATE
        record = Record(log, logged.horizon, logged.episodic)
        if np.count_nonzero(record.ages >= _SETTLED) < max(_FEWEST_STEPS, len(record) / 2):
            return f"A replay needs {_FEWEST_STEPS} steps in time order, with few gaps."
        still = (record.successors == record.readings).all(axis=0)
        outside = outside_inputs(record, log.columns["observation"]) if named is None else named
        outside = outside | still
        if outside.all():
            return NO_EFFECT
        if is_markov and logged.episodic and still[outside].all():
            return _WHOLE_STATE
        reward = log.formula or LearnedReward(record, outside)
        if named is None:
            outside = without_doubtful(outside, record, reward, limits.given)
            if is_markov and logged.episodic and still[outside].all():
                return _WHOLE_STATE
        # Under tight control, a reward that is on time can look late.
        if memory.cause == "late reward" and _unexplained(record, reward) > _NEGLIGIBLE:
            return _MISALIGNED
        behaviour = Behaviour(Plant(record, outside, paid_for(record, reward), rng))
        return cls(behaviour, reward, is_markov, rng) if behaviour.is_informative() else UNEXCITED

    def __init__(
        self, behaviour: Behaviour, reward: RewardFormula, is_markov: bool, rng: np.random.Generator
    ) -> None:
        self.behaviour, self.plant = behaviour, behaviour.plant
        self._record, self._reward = self.plant.record, reward
        self._is_markov, self._rng = is_markov, rng

    def chosen(self, run: Run, limits: Limits, history: int | str) -> Choice | str:
        """The simplest candidate, unless another is surely better. ``run`` has no history.

        There is only a reason if the back-test fails where the agent's own model may pass it.
        """
        record, plant, space = self._record, self.plant, run.session.task.action_space
        is_markov = self._is_markov and history in (0, "auto")
        judge = Judge(self.behaviour, self._reward, limits, self._rng)
        if is_markov and not judge.back_test.passes:
            return _WHOLE_STATE
        seen = np.flatnonzero(record.fold_of(record.windows) != 1)
        tuner = Tuner(plant, self._reward, limits, record.windows.take(seen), self._rng)
        plain = tuner.tuned(record.history(0, 0, ()))
        choices = (
            [] if isinstance(history, int) and history else [self._linear(plain, space, judge)]
        )
        if history:
            lags = (1, 1 + max(plant.delays)) if isinstance(history, str) else (history, history)
            remembering = tuner.tuned(record.history(*lags, _RATES), plain)
            choices.append(self._linear(remembering, space, judge))
        if is_markov or (space.whole.any() and history in (0, "auto")):
            choices += self._the_agents(run, limits, judge)
        usual = limits.passed(record.successors).mean()

        def merit(choice: Choice) -> tuple[bool, bool, float]:
            it, bonus = choice.trial.estimate, _WORTH_IT * (choice is choices[0])
            return it.keeps_limits(usual), it.coverage >= BARELY_COVERED, choice.trial.merit + bonus

        return max(choices, key=merit)

    def adopt(self, run: Run, choice: Choice) -> Estimate:
        """Give the run this policy, its values, and the log's steps."""
        record, played, gamma = self._record, choice.trial.played, run.agent.gamma
        rewards, counts, signals = played.rewards[:, 0], played.counts[:, 0], played.signals[:, 0]
        earned = np.full(
            rewards.shape[1], np.average(rewards, weights=counts) / max(1 - gamma, 1e-4)
        )
        returns = np.zeros_like(rewards)
        for t in reversed(range(len(rewards))):
            returns[t] = earned = np.where(counts[t] > 0, rewards[t] + gamma * earned, earned)
        readings = signals[..., : record.readings.shape[1]][counts > 0]
        some = thinned(np.arange(len(readings)), _VALUED)
        readings, features = readings[some], PlacedFeatures(choice.basis)
        states = (
            np.hstack([readings, choice.history.first(readings)]) if choice.history else readings
        )
        design = features(choice.basis.frame.points(states)).astype(float)
        values = regressed(design, returns[counts > 0][some], features.scales)

        learner, space = (
            cast(LinearLearner, run.session.trainee.learner),
            run.session.task.action_space,
        )
        learner = learner.following(choice.basis, choice.preferences, values)
        steps = self._steps(choice.history, space)
        install(run, learner.holding(steps, self._rng), self._untried(space))
        return choice.trial.estimate

    def _linear(self, control: LinearControl, space: Actions, judge: Judge) -> Choice:
        """A run chooses among levels, so the controller is judged as it will act there."""
        tried = ~self._untried(space).reshape(space.shape)
        lines = [line[np.unique(at)] for line, at in zip(space.lines, tried.nonzero(), strict=True)]
        levelled = replace(control, lines=lines)
        frame = control.frame._replace(stretch=control.frame.stretch / control.reach)
        points = frame.points(self._record.states(control.history))
        features = place_features(frame, points, np.eye(len(points.T)), _CENTRES, 2.0, self._rng)
        strides = np.maximum(space.high - space.low, 1e-300) / np.maximum(
            np.array(space.shape) - 1, 1
        )
        weights = control.weights * np.append(1, control.reach)[:, None]
        weights = np.pad(weights, ((0, len(features) - len(weights)), (0, 0)))
        weights[0] -= space.low
        every = np.unravel_index(np.arange(tried.size), space.shape)
        preferences = sum(map(preferring, (weights / strides).T, every, strict=False))
        history = control.history if control.history.rates else None
        trial = judge(levelled.started(), copies=False)
        return Choice(trial, features.basis, np.asarray(preferences), history)

    def _the_agents(self, run: Run, limits: Limits, judge: Judge) -> list[Choice]:
        """The agent's policy can follow a curved plant, or switch better than a rounded line."""
        space = run.session.task.action_space
        steps, choices = self._steps(None, space), []
        size, method = steps.states.shape[1], Modelling(run, steps, limits, self._rng)
        blocks = self._record.blocks[self._record.ages >= 0]
        copy, *_, own = method.candidates(Split(steps, blocks, steps.states, blocks))
        for candidate in (copy, own):

            def control(states: Floats, rows: object, act: Any = candidate.act) -> Floats:
                levels = act(states[..., :size].reshape(-1, size))
                return space.numbers(levels).reshape(*states.shape[:-1], -1)

            trial = judge(control, candidate.copies)
            choices.append(Choice(trial, method.basis, candidate.policy, None))
        return choices

    def _untried(self, space: Actions) -> Flags:
        return never_tried(space.nearest(self._record.actions), space)

    def _steps(self, history: History | None, space: Actions) -> Transitions:
        record = self._record
        states, successors = record.readings, record.successors
        if history is not None:
            states = record.states(history)
            memory = history.after(states[:, history.readings :], record.readings, record.actions)
            successors = np.hstack([successors, memory])
        ends = np.zeros(len(record), bool), (record.ages + 1) % _RESTART == 0
        taken = record.actions if space.is_vector else space.nearest(record.actions)
        return Transitions(states, taken, record.rewards, successors, *ends).take(record.ages >= 0)


def _unexplained(record: Record, reward: RewardFormula) -> float:
    errors = record.rewards - reward(record.earlier, record.signals, record.successors)
    return float(errors[record.ages > 0].var() / record.rewards.var())
