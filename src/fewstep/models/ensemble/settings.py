"""The neural learner's settings, and the schedules that follow from the steps taken so far."""

import math
from dataclasses import dataclass

_FULL_WORK_UNTIL = 12_500
_FIRST_HORIZON, _HORIZON_DOUBLING = 100, 15_000  # in steps
_BOLDNESS, _BOLD_STEPS = 0.6, 8000


@dataclass(frozen=True)
class Settings:
    gamma: float | None = None
    """The discount, or None for one that grows with the steps."""
    effort: float = 1.0
    """Multiplies the number of updates at each refit."""

    members: int = 4
    model_depth: int = 3
    model_batch: int = 64
    model_updates: float = 2.5
    """For each real step."""

    actor_width: int = 64
    critic_width: int = 128
    particles: int = 32
    rollout: int = 16
    policy_updates: float = 1.5
    """For each real step."""
    entropy: float = -0.5
    """The entropy to hold for each real action, in nats. A uniform one has 0.69."""
    choice_entropy: float = 0.4
    """The entropy to hold for each discrete action, as a share of the greatest possible."""

    least_squares_critic: bool = False
    """Whether the critic's last layer is also solved for, after every few updates."""
    opposite_noise: bool = False
    """Whether particles start in pairs, with opposite disturbances and opposite action noise."""

    def model_width(self, inputs: int) -> int:
        """96 for up to 15 inputs, and 32 more each time that they double."""
        return 32 * max(inputs.bit_length() - 1, 3)

    def work(self, steps: int) -> float:
        """Multiplies the updates for each new step, since later steps change less."""
        return self.effort * min(math.sqrt(_FULL_WORK_UNTIL / max(steps, 1)), 1)

    def discount(self, steps: int, *, bold: bool = False) -> float:
        """Look further ahead as the model gets better (Jiang et al., 2015), up to 1,000 steps.

        A ``bold`` learner looks less far at first, so that it does not settle for standing still.
        """
        if self.gamma is not None:
            return min(self.gamma, 1 - 1e-3)
        shortening = 1 - bold * _BOLDNESS * math.exp(-steps / _BOLD_STEPS)
        return 1 - max(0.5 ** (steps / _HORIZON_DOUBLING) / (shortening * _FIRST_HORIZON), 1e-3)


def next_network_refit(steps: int) -> int:
    """The first refit after ``steps``. They fall on round numbers, as budgets do.

    >>> [next_network_refit(steps) for steps in (0, 999, 1000, 2500, 30_000)]
    [50, 1000, 1050, 2750, 30500]
    """
    interval = 25 if steps < 1000 else 50 if steps < 2500 else 250 if steps < 25_000 else 500
    # Each refit reads all the data, so they must thin out if time is to grow linearly.
    interval = max(interval, 10 ** (len(str(steps)) - 1) // 50)
    return max((steps // interval + 1) * interval, 50)
