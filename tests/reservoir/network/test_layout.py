"""Mistakes in a network get a message that names the nodes."""

import pytest

from fewstep import LimitError, SettingError
from fewstep.reservoir import Link, Study, synthetic_sites
from fewstep.reservoir.inputs import read_inputs

RECORD = synthetic_sites(6)
LAKE = {"capacity": 100, "inflow": "Highmoor"}
HOMES = {"at": "town", "demand": 5}
PIPE = {"from": "lake", "to": "town"}
SOUND = {
    "reservoirs": {"lake": LAKE},
    "junctions": {"town": {}},
    "links": [PIPE],
    "demands": {"homes": HOMES},
}


def homes(**keys):
    return {"demands": {"homes": HOMES | keys}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"reservoirs": {"lake": LAKE | {"to": "b"}, "b": LAKE | {"to": "lake"}}},
            "loop.*'b' to 'lake'",
        ),
        ({"links": [PIPE, {"from": "town", "to": "lake"}]}, "loop.*'town'.*max_flow or a cost"),
        ({"links": [PIPE | {"to": "twon"}]}, "link 'lake to twon'.*Did you mean 'town'"),
        (homes(at="sea"), "demand 'homes': Unknown node 'sea'"),
        ({"reservoirs": {"lake": LAKE | {"to": "town"}}}, "'lake' has nowhere to go beyond 'town'"),
        ({"junctions": {"town": {"inflow": "Lowland"}}}, "'town' has nowhere to go"),
        ({"links": []}, "brings water to 'town', for the demand 'homes'"),
        (homes(in_stream=True), "no river or link leaves 'town'"),
        ({"junctions": {"town": {}, "lake": {}}}, "'lake' is both"),
        (
            {"links": [PIPE | {"min_flow": 3, "max_flow": 2}]},
            "'lake to town' is above its max_flow",
        ),
        ({"links": [PIPE | {"min_flow": 6}]}, "link from 'lake' to 'town' cannot be met"),
        ({"supplies": [{"to": "town", "min_flow": 6}]}, "supplies to 'town' cannot be met"),
        ({"reservoirs": {"lake": LAKE | {"minimum_flow": 900}}}, "minimum_flow of 'lake' cannot"),
        ({"reservoirs": {"lake": LAKE | {"evaporation": "9 mm"}}}, r"\[reservoirs.lake.levels\]"),
        (
            {"reservoirs": {"lake": LAKE | {"initial_storage": 101}}},
            "reservoirs.lake.initial_storage",
        ),
        ({"reservoirs": {"lake": LAKE | {"inflow": "Nile"}}}, "Inflow 'Nile'"),
        ({"links": [{"to": "town"}]}, "number 1: 'from' is missing"),
        ({"links": [PIPE | {"name": "main"}] * 2}, "'main' is the name of 2 links"),
        ({"links": [PIPE | {"cost": "2 $/m3"}]}, "'cost': it must be a number without a unit"),
        (
            {"reservoirs": {"lake": LAKE | {"minimum_flow": 2, "max_release": 1}}},
            "'lake' is above its max_release",
        ),
        ({"links": PIPE}, "double brackets"),
        (homes(penalty={"deficits": [0, 0.1, 1], "penalties": [0, 0.5, 1]}), "at least as steeply"),
        (homes(shortage_cost={"shares": [0.2, 1], "costs": [1, 2]}), "adding up to 1"),
        ({"dam": {"capacity": 1}}, "either a dam or a network"),
        ({"rule": "sdp"}, "rule for a network"),
        ({"learner": {"sweps": 3}}, "Did you mean 'sweeps'"),
        ({"unit": "m3/s"}, "unit of demands.homes.demand"),
    ],
)
def test_a_mistaken_network_is_refused_by_name(change, message):
    with pytest.raises(ValueError, match=message) as caught:
        Study(**{"inflow": RECORD, "unit": "Mm3"} | SOUND | change).run()
    assert "fewstep" in type(caught.value).__module__


def test_likely_slips_are_noted():
    lakes = {"lake": LAKE, "twin": LAKE, "dry": {"capacity": 5}}
    doubled, empty = read_inputs(
        Study(inflow=RECORD, unit="Mm3", **SOUND | {"reservoirs": lakes})
    ).notes
    assert "'Highmoor' enters at each of 'lake' and 'twin'" in doubled
    assert "'dry' has no inflow" in empty


def test_a_note_on_every_column_is_given_once(tmp_path):
    table = RECORD.set_axis(RECORD.index.strftime("01.%m.%Y").rename("date"))
    table.to_csv(tmp_path / "flows.csv")
    lakes = {"lake": LAKE, "other": LAKE | {"inflow": "Lowland"}}
    study = Study(inflow=tmp_path / "flows.csv", unit="Mm3", **SOUND | {"reservoirs": lakes})
    assert [note.partition(":")[0] for note in read_inputs(study).notes] == ["Inflow"]


def test_a_long_delay_is_refused_before_anything_is_built():
    with pytest.raises(LimitError, match="steps of delay"):
        Study(inflow=RECORD, **SOUND | {"links": [PIPE | {"delay": 10**9}]})


def test_from_may_be_spelled_as_python_allows():
    assert Link(from_="lake", to="town") == Link(**PIPE)
    with pytest.raises(SettingError, match="'from' is missing"):
        Link(to="town")
