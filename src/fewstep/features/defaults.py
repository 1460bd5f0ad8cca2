"""Feature maps by name, sized from the observation space alone."""

from fewstep.core.errors import SettingError
from fewstep.core.settings import one_of
from fewstep.core.task import Continuous, Countable
from fewstep.features.base import Features
from fewstep.features.fourier import Fourier
from fewstep.features.radial import RadialBasis
from fewstep.features.scaling import dimensions_of
from fewstep.features.tabular import OneHot
from fewstep.features.tiles import Tiles

NAMES = ("one-hot", "tiles", "radial", "fourier")
_FEW = 100  # Dense features stay about this few, since least squares costs their square.


def check_features(given: Features | str | None) -> None:
    if isinstance(given, str):
        one_of("features", given, NAMES)
    elif not (given is None or isinstance(given, Features)):
        raise SettingError(f"features must be a name or a feature map, not {given!r}.")


def choose_features(
    given: Features | str | None, observations: Countable | Continuous, *, dense: bool
) -> Features:
    """Fill in ``given``: a feature map, a name, or None for a ``dense`` or a sparse default."""
    if not (given is None or isinstance(given, str)):
        return given
    dimensions = dimensions_of(observations)
    if given is None and isinstance(observations, Countable):
        given = "one-hot"
    elif given is None:
        given = ("radial" if 3**dimensions <= _FEW else "fourier") if dense else "tiles"
    match given:
        case "one-hot":
            return OneHot()
        case "tiles":
            return _tiles(dimensions)
        case "radial":
            return RadialBasis({1: 12, 2: 8, 3: 4}.get(dimensions, 3), width=0.8)
        case _:
            return _fourier(dimensions)


def _tiles(dimensions: int) -> Tiles:
    if dimensions <= 2:
        return Tiles(8, 8)
    if dimensions <= 6:
        return Tiles(16, 6 if dimensions <= 4 else 4)
    return Tiles(4 * dimensions, 5, span=3)


def _fourier(dimensions: int) -> Fourier:
    richest_first = [Fourier(order) for order in (9, 7, 5, 3, 2)]
    richest_first += [Fourier(2, span=2), Fourier(3, span=1)]
    fitting = (basis for basis in richest_first if basis.size(dimensions) <= _FEW)
    return next(fitting, Fourier(2, span=1))
