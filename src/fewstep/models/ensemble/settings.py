"""The neural learner's settings, and the schedules that follow from the steps taken so far."""

import math
from dataclasses import dataclass

_FULL_WORK_UNTIL = 12_500


@dataclass(frozen=True)
class Settings:
    gamma: float | None = None
    """The discount, or None for one that grows with the steps."""
    effort: float = 1.0
    """Multiplies the number of updates at each refit."""

    members: int = 4
    model_width: int = 128
    model_depth: int = 3
    model_batch: int = 64
    model_updates: float = 2.5
    model_rate: float = 3e-3
    model_decay: float = 0.05
    jitter: float = 0.04
    sparsity: float = 1e-3
    recent_share: float = 0.25

    actor_width: int = 64
    critic_width: int = 128
    particles: int = 64
    rollout: int = 8
    policy_updates: float = 2.0
    actor_rate: float = 1e-3
    critic_rate: float = 1.5e-3
    trace_decay: float = 0.95
    gradient_limit: float = 3.0
    continuing: float = 0.5
    """The share of particles that go on from where the last rollout left them."""
    entropy: float = -0.5
    """The entropy to hold for each real action, in nats. A uniform one has 0.69."""
    choice_entropy: float = 0.4
    """The entropy to hold for each discrete action, as a share of the greatest possible."""
    noise: float = 1.0
    first_horizon: float = 60.0
    horizon_doubling: float = 10_000

    least_squares_critic: bool = False
    opposite_noise: bool = False
    opposite_actions: bool = False

    def work(self, steps: int) -> float:
        """Multiplies the updates for each new step, since later steps change less."""
        return self.effort * min(math.sqrt(_FULL_WORK_UNTIL / max(steps, 1)), 1)

    def discount(self, steps: int) -> float:
        """Look further ahead as the model gets better (Jiang et al., 2015), up to 1,000 steps."""
        if self.gamma is not None:
            return min(self.gamma, 1 - 1e-3)
        return 1 - max(0.5 ** (steps / self.horizon_doubling) / self.first_horizon, 1e-3)


def next_refit(steps: int) -> int:
    """The first refit after ``steps``. They fall on round numbers, as budgets do.

    >>> [next_refit(steps) for steps in (0, 999, 1000, 2500, 30_000)]
    [50, 1000, 1100, 2750, 30500]
    """
    interval = 50 if steps < 1000 else 100 if steps < 2500 else 250 if steps < 25_000 else 500
    # Each refit reads all the data, so they must thin out if time is to grow linearly.
    interval = max(interval, 10 ** (len(str(steps)) - 1) // 50)
    return (steps // interval + 1) * interval
