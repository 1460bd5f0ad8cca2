"""A network's rules that follow from the learned one: its stages, its forecast, an edited table."""

from dataclasses import replace

import numpy as np

from fewstep.agents.replay import Replay
from fewstep.core.arrays import Floats
from fewstep.core.errors import DataError
from fewstep.core.interpolation import interpolation
from fewstep.core.settings import one_of
from fewstep.models.seasonal.predictor import Predictor
from fewstep.reservoir.network.accounts import accounts, totals
from fewstep.reservoir.network.control import Control
from fewstep.reservoir.network.graph import Network
from fewstep.reservoir.network.rules import Learned, Priorities
from fewstep.reservoir.network.simulator import full
from fewstep.reservoir.own_rules import RuleTable
from fewstep.reservoir.own_tables import OwnTable
from fewstep.reservoir.physics import Months
from fewstep.reservoir.seasons import SEASON_OF_PERIOD, SEASONS
from fewstep.reservoir.simulator import part_of
from fewstep.reservoir.stage_search import StageSearch
from fewstep.reservoir.stages import Stages
from fewstep.reservoir.synthetic import synthetic_months

_ARC_YEARS, _FEWEST_YEARS, _MOST_YEARS = 6_000, 30, 300
_TRIALS = 40
_HEEDS = (0.0, 0.5, 1.0, 2.0)


def fit_stages(learned: Learned, priorities: Priorities, training: Months, seed: int) -> Stages:
    """Priority rules within drought stages. Demands are cut in the learned rule's proportions."""
    network, operator = priorities.operator.network, priorities.operator
    count = int(np.clip(_ARC_YEARS // len(network.wiring.tails), _FEWEST_YEARS, _MOST_YEARS))
    years = synthetic_months(training, count, seed + 1)
    ahead, lakes, demands = part_of(years, 1), len(network.works), network.layout.demands
    opening, known = full(network, ahead.period[0]), operator.inflow_known
    run = Control(learned).follow(learned.operator.network, years, 1, opening, known)
    whole, parts = totals(network, ahead, run), accounts(network, ahead, run)
    cut = whole["taken_deficit"]

    def depth(name: str) -> float:
        own = parts["demand", name]
        usual = own["demand"] @ cut
        return float(own["demand"] @ own["deficit"] / usual) if usual else 1.0

    states = operator.known(years, 1)
    curves, expected = priorities.curves(states), operator.expected(states)

    def penalty(stages: Stages) -> float:
        run = Control(priorities, stages).operate(network, ahead, curves, opening, expected)
        return float(totals(network, ahead, run)["penalty"].sum())

    depths = np.array([0.0 if it.in_stream else depth(name) for name, it in demands.items()])
    tops = np.array([full(network, month).sum() for month in range(SEASONS)])
    search = StageSearch(penalty, network.dead.sum(), tops, lakes, depths, 0.0, _TRIALS)
    return search.fit(ahead.period, run.opening[:, :lakes].sum(axis=1), cut)


def predictor_of(record: Floats, first_month: int, signals: Floats) -> Predictor:
    """A network's forecast is one of all its inflows together."""
    total, replay = record.sum(axis=1), Replay(memory=6, ridge=3)
    grid = replay.model(total, first_month, SEASONS).history.grid(replay.levels, replay.levels)
    return Predictor.fit(grid, total, first_month, signals[: len(total)])


def news(
    predictor: Predictor, month: Floats, last: Floats, recent: Floats, signal: Floats
) -> Floats:
    """Return what the forecast adds to the outlook, in standard deviations."""
    season = month.astype(np.int64)
    return np.asarray(
        predictor.weights[season, 2] * predictor.surprise(season, last, recent, signal)
    )


def fit_heed(
    learned: Learned, training: Months, record: Months, signals: Floats
) -> tuple[float, Floats]:
    """Return how far the outlooks are best moved by the forecast, and those moves in ``record``."""
    network, first = learned.operator.network, int(SEASON_OF_PERIOD[training.period[0]])
    predictor, states = predictor_of(training.inflow, first, signals), learned.operator.inflows
    opens = states.along(record.inflow, first)
    last, recent = (it(opens).sum(axis=1) for it in (states.inflows, states.averages))
    shifts = np.append(0, news(predictor, opens[:, 0], last, recent, signals[1:]))

    def penalty(heed: float) -> float:
        start = training, 1, full(network, training.period[1]), learned.operator.inflow_known
        run = Control(learned, shifts=heed * shifts).follow(network, *start)
        return float(totals(network, part_of(training, 1), run)["penalty"].sum())

    heed = min(_HEEDS, key=penalty) if predictor.is_useful else 0.0
    return heed, heed * shifts


def curve_names(network: Network) -> list[str]:
    stores = np.array(list(network.stores))
    return [" + ".join(stores[held]) for held in network.members]


def read_water_values(source: RuleTable, learned: Learned) -> Learned:
    """Return the learned rule with the table's values, on the rule's own knots and outlooks."""
    table, network = OwnTable(source, learned.operator.network.unit), learned.operator.network
    names, month = curve_names(network), table.months()
    stores = table.texts("stores")
    places = {it: names.index(one_of("curve", it, names)) for it in set(stores)}
    curve, outlook = np.array([places[it] for it in stores]), table.numbers("outlook", -np.inf)
    storage, value = table.numbers("active_storage"), table.numbers(source.column or "water_value")
    edited = []
    for season, values in enumerate(learned.policy.values):
        own = month == (season - learned.operator.inflow_known) % SEASONS
        weights = 0 * values.weights
        for at in np.unique(curve[own]):
            rows, knots = own & (curve == at), network.spans[at] * values.knots
            nodes, slopes = table.curves(rows, [outlook], storage, value, knots)
            slopes = interpolation(nodes, [values.levels]) @ slopes
            weights[at] = np.linalg.solve(values.ramps(values.knots), slopes.T).T
            if weights[at].min() < -1e-3 * value.max():
                raise DataError(
                    f"In the curve that has {table.place(int(rows.argmax()), 'stores')}, a water "
                    "value rises with the storage. None may."
                )
        edited.append(replace(values, weights=weights.clip(0)))
    return replace(learned, policy=replace(learned.policy, values=edited))
