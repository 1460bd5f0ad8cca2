"""How TD control moves its weights, once the target has valued the successor."""

from typing import Any, NamedTuple, Protocol

from fewstep.core.arrays import Flags, Floats
from fewstep.core.choice import any_reaching, highest
from fewstep.core.jit import part
from fewstep.core.rng import Rng
from fewstep.core.vectors import Paired, Vector, add, dot, squared_length
from fewstep.schedules import Rate


@part
class Backup(NamedTuple):
    """A step in feature space, with what the target bootstraps from."""

    x: Vector
    reward: float
    terminated: bool
    discount: float  # γ, or zero after termination
    future: float  # Q̂(s')
    x_next: Vector  # φ(s')
    values: Floats  # Q(s', ·) unless terminated, and free to be overwritten

    def less(self, amount: float) -> Backup:
        x, reward, terminated, discount, future, x_next, values = self
        return Backup(x, reward - amount, terminated, discount, future, x_next, values)

    def error(self, weights: Floats) -> float:
        return self.reward + self.discount * self.future - dot(self.x, weights)


class Update(Protocol):
    def apply(self, weights: Floats, backup: Backup, z: Vector, t: int, rng: Rng) -> float:
        """Move ``weights`` along the trace ``z`` for a real step, and return the TD error."""

    def imagine(self, weights: Floats, backup: Backup, t: int, rng: Rng) -> None:
        """Make a one-step update for a step that was not taken."""

    def offset(self) -> float:
        """What every action value holds beyond w'x."""

    def parameters(self) -> tuple[Floats, ...]:
        """Python only: what it learns beside the weights."""


@part
class SemiGradient(NamedTuple):
    """δ = r + γ Q̂(s') - w'x;  w += α δ z / x'x (Sutton and Barto, 2018, chapters 10 and 12)."""

    alpha: Rate

    def apply(self, weights: Floats, backup: Backup, z: Vector, t: int, rng: Rng) -> float:
        error = backup.error(weights)
        add(weights, self.alpha.at(t) * error / squared_length(backup.x), z)
        return error

    def imagine(self, weights: Floats, backup: Backup, t: int, rng: Rng) -> None:
        self.apply(weights, backup, backup.x, t, rng)

    def offset(self) -> float:
        return 0.0

    def parameters(self) -> tuple[Floats, ...]:
        return ()


@part(saved_as={"bootstrapped": "last_target_value"})
class TrueOnline(NamedTuple):
    """The online λ-return's weights, by a dutch trace (van Seijen et al., 2016). With α over x'x:

    z ← γλz + α (1 - γλ z'x) x;  w += (δ + Q - Q_old) z - α (Q - Q_old) x
    """

    alpha: Rate
    bootstrapped: Floats  # Q_old, the last step's Q̂(s'). It cancels while the trace is empty.

    def apply(self, weights: Floats, backup: Backup, z: Any, t: int, rng: Rng) -> float:
        x, length = backup.x, squared_length(backup.x)
        alpha, error = self.alpha.at(t) / length, backup.error(weights)
        # z is the Sparse of an accumulating trace, whose latest x is taken back here.
        z.add(alpha * (1.0 - (z.overlap(x) - length)) - 1.0, x)
        drift = dot(x, weights) - self.bootstrapped[0]
        add(weights, error + drift, z)
        add(weights, -alpha * drift, x)
        self.bootstrapped[0] = backup.future
        return error

    def imagine(self, weights: Floats, backup: Backup, t: int, rng: Rng) -> None:
        SemiGradient(self.alpha).imagine(weights, backup, t, rng)

    def offset(self) -> float:
        return 0.0

    def parameters(self) -> tuple[Floats, ...]:
        return ()


@part(saved_as={"gap": "action_value_gap"})
class Double(NamedTuple):
    """One estimate, drawn by a coin, learns from the other's value of its own best action (van
    Hasselt, 2010). The two are w ± gap, so that the learner acts on their mean.
    """

    alpha: Rate
    gap: Floats
    actions: int

    def apply(self, weights: Floats, backup: Backup, z: Vector, t: int, rng: Rng) -> float:
        side = 1.0 if rng.uniform() < 0.5 else -1.0
        future = 0.0 if backup.terminated else self.crossed(backup.x_next, backup.values, side, rng)
        own = dot(backup.x, weights) + side * dot(backup.x, self.gap)
        error = backup.reward + backup.discount * future - own
        half = 0.5 * self.alpha.at(t) * error / squared_length(backup.x)
        add(weights, half, z)
        add(self.gap, side * half, z)
        return error

    def crossed(self, x: Vector, values: Floats, side: float, rng: Rng) -> float:
        for action in range(self.actions):
            values[action] += side * dot(Paired(x, action, self.actions), self.gap)
        value = highest(values, self.actions)
        best = any_reaching(values, self.actions, value, rng.uniform())
        return value - 2.0 * side * dot(Paired(x, best, self.actions), self.gap)

    def imagine(self, weights: Floats, backup: Backup, t: int, rng: Rng) -> None:
        self.apply(weights, backup, backup.x, t, rng)

    def offset(self) -> float:
        return 0.0

    def parameters(self) -> tuple[Floats, ...]:
        return (self.gap,)


@part(saved_as={"update": "", "average": "average_reward", "episodic": "has_terminated"})
class Differential(NamedTuple):
    """Learns from r - R̄, with R̄ += β δ (Sutton and Barto, 2018, section 10.3).

    Nothing is paid after termination, so a task that terminates has the average reward zero.
    """

    update: Update
    beta: Rate
    gamma: float
    average: Floats
    episodic: Flags

    def apply(self, weights: Floats, backup: Backup, z: Vector, t: int, rng: Rng) -> float:
        error = self.update.apply(weights, self.centred(backup), z, t, rng)
        if not self.episodic[0]:
            self.average[0] += self.beta.at(t) * error
        return error

    def imagine(self, weights: Floats, backup: Backup, t: int, rng: Rng) -> None:
        self.update.imagine(weights, self.centred(backup), t, rng)

    def centred(self, backup: Backup) -> Backup:
        if backup.terminated:
            self.episodic[0], self.average[0] = True, 0.0
        return backup.less(self.average[0])

    def offset(self) -> float:
        """With a discount this is reward centring (Naik et al., 2024), and values stay whole."""
        return float(self.average[0] / (1.0 - self.gamma)) if self.gamma < 1.0 else 0.0

    def parameters(self) -> tuple[Floats, ...]:
        return *self.update.parameters(), self.average


@part(saved_as={"update": "", "initial": "initial_value"})
class Shifted(NamedTuple):
    """Learns Q = c + w'x, for features that may be unable to express a constant.

    That is the same as shaping the reward with the potential c (Wiewiora, 2003).
    """

    update: Update
    initial: Floats

    def apply(self, weights: Floats, backup: Backup, z: Vector, t: int, rng: Rng) -> float:
        return self.update.apply(weights, self.shaped(backup), z, t, rng)

    def imagine(self, weights: Floats, backup: Backup, t: int, rng: Rng) -> None:
        self.update.imagine(weights, self.shaped(backup), t, rng)

    def shaped(self, backup: Backup) -> Backup:
        return backup.less((1.0 - backup.discount) * self.initial[0])

    def offset(self) -> float:
        return float(self.initial[0] + self.update.offset())

    def parameters(self) -> tuple[Floats, ...]:
        return self.update.parameters()
