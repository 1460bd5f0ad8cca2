"""The one protocol by which both sides of deep_rl.py are scored.

Training pauses every 100 steps up to 2,500, every 500 up to 10,000 and every 1,000 after that. The
greedy policy then plays the same 20 episodes, which count neither as steps nor as time.
"""

import time

import gymnasium
import numpy as np

MARKS = {
    "CartPole-v1": 475,
    "Acrobot-v1": -100,
    "MountainCar-v0": -110,
    "InvertedPendulum-v5": 950,
    "InvertedDoublePendulum-v5": 9_100,
    "Reacher-v5": -5,
}
_EPISODES, _FIRST_SEED = 20, 1_000_000


class Referee:
    """Its clock starts when it is made."""

    def __init__(self, task):
        self.due, self.result = 100, {"steps": 0, "seconds": 0.0, "crossed": False}
        self._mark, self._envs = MARKS[task], [gymnasium.make(task) for _ in range(_EPISODES)]
        self._started = time.process_time()

    def crossed(self, steps, policy):
        """Score ``policy``, which maps a batch of observations to actions, if a check is due."""
        if steps < self.due:
            return False
        paused = time.process_time()
        crossed = bool(self._mean_return(policy) >= self._mark)
        self.result = {"steps": steps, "seconds": paused - self._started, "crossed": crossed}
        self.due += 100 if self.due < 2_500 else 500 if self.due < 10_000 else 1_000
        self._started += time.process_time() - paused
        return crossed

    def _mean_return(self, policy):
        playing = {env: env.reset(seed=_FIRST_SEED + n)[0] for n, env in enumerate(self._envs)}
        total = 0.0
        while playing:
            for env, action in zip(
                list(playing), policy(np.array(list(playing.values()))), strict=True
            ):
                playing[env], reward, terminated, truncated, _ = env.step(action)
                total += reward
                if terminated or truncated:
                    del playing[env]
        return total / _EPISODES
