"""SBX's SAC, DroQ or CrossQ, until it first crosses the mark.

Arguments: the algorithm, the task, the seed, and the steps and CPU seconds that it may have. It is
stopped once it has had both. The settings are SBX's own, and for DroQ those that its README gives.
All start to learn after 100 steps. Like the default agent, it is timed with JAX's cache of compiled
functions filled.
"""

import json
import os
import sys

os.environ["PJRT_NPROC"] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_prefer_vector_width=512 --xla_cpu_multi_thread_eigen=false"

import jax
import sbx
from crossing import Referee
from environments import FOLDER

_DROQ = {
    "gradient_steps": 20,
    "policy_delay": 20,
    "qf_learning_rate": 1e-3,
    "policy_kwargs": {"dropout_rate": 0.01, "layer_norm": True},
}
_ALGORITHMS = {"SAC": (sbx.SAC, {}), "DroQ": (sbx.SAC, _DROQ), "CrossQ": (sbx.CrossQ, {})}


def first_crossing(algorithm, task, seed, steps, seconds):
    kind, settings = _ALGORITHMS[algorithm]
    kind("MlpPolicy", task, **settings).learn(105)
    model = kind("MlpPolicy", task, seed=seed, **settings)

    def greedy(observations):
        return model.predict(observations, deterministic=True)[0]

    def goes_on(*_):
        if referee.crossed(model.num_timesteps, greedy):
            return False
        return referee.result["steps"] < steps or referee.result["seconds"] < seconds

    referee = Referee(task)
    model.learn(10**6, callback=goes_on)
    return referee.result


if __name__ == "__main__":
    jax.config.update("jax_compilation_cache_dir", str(FOLDER / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    print(json.dumps(first_crossing(*sys.argv[1:3], *map(int, sys.argv[3:]))))
