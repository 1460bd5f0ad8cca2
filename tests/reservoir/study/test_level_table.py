"""The level-area-volume table, as surveys write it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewstep import FewstepError, SettingError
from fewstep.reservoir import Dam, Study
from fewstep.reservoir.works import gauge

CLEAN = "Elevation (m),Area (km2),Storage (Mm3)\n410,0,0\n432.5,3.4,40.25\n486,22,620\n"
EXPECTED = np.array([[0, 40.25, 620], [410, 432.5, 486], [0, 3.4, 22]])


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("levels") / "curve.csv"

    def columns(text, **settings):
        path.write_text(text, encoding="utf-8")
        levels = Dam(capacity=620, levels={"file": path, **settings}).levels
        wanted = (levels.storage, "Mm3"), (levels.level, "m"), (levels.area, "km2")
        return np.array([column.to(unit) for column, unit in wanted if column])

    return columns


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.upper(),
        "Survey of 2019\n\nCota [m];Superficie [ha];Embalse [hm³]\n"
        "410;0;0\n432,5;340;40,25\n486;2200;620\n",
        "Level,Area,Volume\nm,km2,ML\n410,0,0\n432.5,3.4,40250\n486,22,620000\n",
        "Level,Area (km2),Storage (Mm3)\n410 m,0,0\n432.5 m,3.4,40.25\n486 m,22,620\n",
    ],
)
def test_columns_are_found_by_name_or_unit(read, text):
    assert read(text) == pytest.approx(EXPECTED)


def test_columns_and_units_can_be_given(read):
    named = {"storage": {"column": "V", "unit": "GL"}, "level": {"column": "#1", "unit": "m"}}
    assert read("H,V\n410,0\n432.5,40.25\n486,620\n", **named) == pytest.approx(EXPECTED[:2])


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (CLEAN.replace("(Mm3)", "(acre-ft x 1000)"), {}, "storage.unit"),
        (CLEAN.replace("Area (km2)", "Live storage (Mm3)"), {}, "storage.column"),
        (CLEAN.replace("432.5", "n/a"), {}, "line 3, column 'Elevation"),
        (CLEAN, {"level": {"unit": "ft"}}, "both ft and m"),
        (CLEAN, {"level": [1, 2, 3]}, "beside a file"),
    ],
)
def test_a_doubt_is_named(read, text, settings, message):
    with pytest.raises(SettingError, match=message):
        read(text, **settings)


@given(st.integers(0, len(CLEAN)), st.integers(0, 9), st.text(',;."\n -e0(m', max_size=4))
def test_a_damaged_table_gives_numbers_or_a_message(read, start, length, inserted):
    try:
        assert np.isfinite(read(CLEAN[:start] + inserted + CLEAN[start + length :])).all()
    except FewstepError as error:
        assert "levels" in str(error)  # noqa: PT017


def test_a_dataframe_may_run_downwards_and_repeat_a_storage():
    frame = pd.DataFrame({"level (m)": [30, 20, 10], "storage (Mm3)": [5, 0, 0]})
    assert gauge(Dam(capacity=5, levels=frame), "Mm3", 5).tolist() == [[0, 0, 5], [10, 20, 30]]


def test_a_study_files_tables_count_from_its_folder(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "curve.csv").write_text(CLEAN)
    (tmp_path / "dam.toml").write_text(
        "inflow = 'in.csv'\nrecorded.release = 'out.csv'\n"
        "[dam]\ncapacity = 620\nlevels = 'data\\curve.csv'"
    )
    study = Study.from_file(tmp_path / "dam.toml", inflow={"unit": "cfs"})
    assert (study.inflow.file, study.inflow.unit) == (tmp_path / "in.csv", "cfs")
    assert study.recorded.release.file == tmp_path / "out.csv"
    assert len(study.dam.levels.area) == 3
