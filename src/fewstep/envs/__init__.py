"""Environments that run in the compiled loop. Each is also registered with Gymnasium."""

from fewstep.envs.acrobot import Acrobot
from fewstep.envs.adapter import Adapter
from fewstep.envs.base import Environment
from fewstep.envs.cart_pole import CartPole
from fewstep.envs.chains import BoyanChain, RandomWalk
from fewstep.envs.custom import Compiled
from fewstep.envs.finite import Finite, ToyText
from fewstep.envs.grid import Grid
from fewstep.envs.mountain_car import MountainCar
from fewstep.envs.pendulum import InvertedPendulum
from fewstep.envs.reservoir import Reservoir
from fewstep.envs.seasonal import Seasonal
from fewstep.envs.tables import Tables

__all__ = [
    "Acrobot",
    "Adapter",
    "BoyanChain",
    "CartPole",
    "Compiled",
    "Environment",
    "Finite",
    "Grid",
    "InvertedPendulum",
    "MountainCar",
    "RandomWalk",
    "Reservoir",
    "Seasonal",
    "Tables",
    "ToyText",
]
