"""How TD control moves its weights, once the target has valued the successor."""

from typing import NamedTuple, Protocol

from fewstep.core.arrays import Floats
from fewstep.core.jit import part
from fewstep.core.vectors import Vector, add, dot, squared_length
from fewstep.schedules import Rate


@part
class Backup(NamedTuple):
    """A step in feature space, with what the target bootstraps from."""

    x: Vector
    reward: float
    discount: float  # γ, or zero after termination
    future: float  # Q̂(s')


class Update(Protocol):
    def apply(self, weights: Floats, backup: Backup, z: Vector, t: int) -> float:
        """Move ``weights`` along the trace ``z``, and return the TD error."""

    def offset(self) -> float:
        """What every action value holds beyond w'x."""


@part
class SemiGradient(NamedTuple):
    """δ = r + γ Q̂(s') - w'x;  w += α δ z / x'x (Sutton and Barto, 2018, chapters 10 and 12)."""

    alpha: Rate

    def apply(self, weights: Floats, backup: Backup, z: Vector, t: int) -> float:
        error = backup.reward + backup.discount * backup.future - dot(backup.x, weights)
        add(weights, self.alpha.at(t) * error / squared_length(backup.x), z)
        return error

    def offset(self) -> float:
        return 0.0


@part(saved_as={"initial": "initial_value"})
class Shifted(NamedTuple):
    """Learns Q = c + w'x, for features that may be unable to express a constant.

    That is the same as shaping the reward with the potential c (Wiewiora, 2003).
    """

    update: Update
    initial: Floats

    def apply(self, weights: Floats, backup: Backup, z: Vector, t: int) -> float:
        reward = backup.reward - (1.0 - backup.discount) * self.initial[0]
        shaped = Backup(backup.x, reward, backup.discount, backup.future)
        return self.update.apply(weights, shaped, z, t)

    def offset(self) -> float:
        return float(self.initial[0])
