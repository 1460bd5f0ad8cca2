"""Feature maps: from an observation to the vector that a linear learner weighs."""

from fewstep.features.base import Encoder, Features
from fewstep.features.defaults import choose_features
from fewstep.features.fourier import Fourier
from fewstep.features.radial import RadialBasis
from fewstep.features.tabular import Lookup, OneHot
from fewstep.features.tiles import Tiles

__all__ = [
    "Encoder",
    "Features",
    "Fourier",
    "Lookup",
    "OneHot",
    "RadialBasis",
    "Tiles",
    "choose_features",
]
