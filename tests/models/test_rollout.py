import numpy as np
import pytest

from fewstep.models.rollout import returns, rollout


class Counter:
    """The action is added to the state and paid, and the episode ends with a fixed chance."""

    def __init__(self, termination):
        self.termination = termination

    def disturbance(self, states, rng):
        return None

    def outcome(self, states, actions, disturbances):
        return states + actions, actions, np.full(len(states), self.termination)


def test_the_return_is_the_geometric_sum_under_discount_and_termination():
    steps = rollout(Counter(0.25), np.ones_like, np.zeros(3), 10, np.random.default_rng(0))
    assert returns(steps, gamma=0.8) == pytest.approx(np.full(3, (1 - 0.6**10) / 0.4))


def test_it_stops_once_every_episode_has_ended():
    steps = rollout(Counter(1.0), np.ones_like, np.zeros(3), 10**9, np.random.default_rng(0))
    assert len(list(steps)) == 1


def test_restarted_particles_have_ages_that_are_geometric():
    def restart(states, terminated):
        return np.where(terminated, 0.0, states)

    rng = np.random.default_rng(0)
    *_, last = rollout(Counter(0.25), np.ones_like, np.zeros(4000), 40, rng, restart)
    assert last.successors.mean() == pytest.approx(3, rel=0.06)
    assert (last.survival == 1).all()
