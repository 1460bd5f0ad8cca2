"""The ids of the compiled environments. Registering them imports none of their code."""

import gymnasium

ENVIRONMENTS = {
    "fewstep/InvertedPendulum-v0": "InvertedPendulum",
    "fewstep/MountainCar-v0": "MountainCar",
    "fewstep/CartPole-v0": "CartPole",
    "fewstep/Acrobot-v0": "Acrobot",
    "fewstep/Grid-v0": "Grid",
    "fewstep/Reservoir-v0": "Reservoir",
    "fewstep/BoyanChain-v0": "BoyanChain",
    "fewstep/RandomWalk-v0": "RandomWalk",
    "fewstep/ToyText-v0": "ToyText",
    "fewstep/Finite-v0": "Finite",
}


def register() -> None:
    for env_id, name in ENVIRONMENTS.items():
        if env_id not in gymnasium.registry:
            gymnasium.register(env_id, "fewstep.envs.adapter:make", kwargs={"kind": name})
