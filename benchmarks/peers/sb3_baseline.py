"""Stable-Baselines3 with rl-zoo's tuned settings, until it first crosses the mark.

Arguments: DQN or PPO, the task, the seed. It trains for at most rl-zoo's own number of steps.
"""

import ast
import json
import sys
from importlib import metadata

import stable_baselines3 as sb3
import torch
import yaml
from crossing import Referee
from stable_baselines3.common.env_util import make_vec_env


def tuned_settings(algorithm, task):
    listed = metadata.distribution("rl_zoo3").locate_file(
        f"rl_zoo3/hyperparams/{algorithm.lower()}.yml"
    )
    settings = yaml.safe_load(listed.read_text(encoding="utf-8"))[task]
    for key, value in settings.items():
        if isinstance(value, str) and value.startswith("lin_"):
            settings[key] = lambda remaining, start=float(value[4:]): remaining * start
    if "policy_kwargs" in settings:  # written as "dict(net_arch=[256, 256])"
        call = ast.parse(settings["policy_kwargs"], mode="eval").body
        settings["policy_kwargs"] = {k.arg: ast.literal_eval(k.value) for k in call.keywords}
    return settings


def first_crossing(algorithm, task, seed):
    settings = tuned_settings(algorithm, task)
    budget, env = int(settings.pop("n_timesteps")), make_vec_env(task, settings.pop("n_envs", 1))
    model = getattr(sb3, algorithm)(env=env, seed=seed, device="cpu", **settings)

    def greedy(observations):
        return model.predict(observations, deterministic=True)[0]

    referee = Referee(task)
    model.learn(budget, callback=lambda *_: not referee.crossed(model.num_timesteps, greedy))
    return referee.result


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(json.dumps(first_crossing(sys.argv[1], sys.argv[2], int(sys.argv[3]))))
