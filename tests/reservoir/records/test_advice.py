"""Following what an error advises gives the true record, and no error advises a misreading."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

from fewstep.core.errors import FewstepError
from fewstep.reservoir.records import read_inflow

MONTHS = pd.date_range("2000-10-01", periods=24, freq="MS")
DAYS = pd.date_range("2000-10-01", "2002-09-30")
WEEKS = pd.date_range("2001-01-01", periods=104, freq="7D")
HOURS = pd.date_range("2000-10-01", periods=61 * 4, freq="6h")
TRUTH = pd.Series(1250.0, MONTHS.to_period("M"))
NAMES = "Oct,Nov,Dec,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep"
BY_NAME = ",".join(sorted(NAMES.split(",")))


def table(header, row="%F,1250", dates=MONTHS):
    return "\n".join([header, *(it.strftime(row).format(d=it) for it in dates)]) + "\n"


def years(header, labels=(2001, 2002), cells=12):
    return "\n".join([header, *(f"{it}" + ",1250" * cells for it in labels)])


@pytest.fixture
def read(tmp_path):
    def read(text, options=""):
        words = shlex.split(options)
        given = {"unit": "af"} | {
            name[2:].replace("-", "_").replace("from", "start"): value or None
            for name, value in zip(words[::2], words[1::2], strict=True)
        }
        (tmp_path / "record").write_text(text, encoding="utf-8")
        return read_inflow(tmp_path / "record", to="af", **given).volumes

    return read


PLAIN = table("date,q")
GAP = "2001-03-01,1250\n"
# The file, the options at first, the advice, and the options or the edit that follow it.
ADVICE = {
    "unit": (PLAIN, "--unit ''", "with --unit", "--unit af"),
    "another unit": (table("date,q (af)"), "--unit m3", "--unit is the unit of", "--unit af"),
    "a factor": (table("date,q (af x 100)", "%F,12.5"), "", "power of ten", "--unit '10^2 af'"),
    "column": (table("date,a,b", "%F,1250,7"), "", "--column:\n  'a'\n  'b'", "--column a"),
    "a name too many": (
        *(table("date;mean;max;flow;status", "%F;1250;1300;ok"), ""),
        *("--column:\n  'mean'\n  'max'", "--column mean"),
    ),
    "unknown column": (PLAIN, "--column x", "Choose from 'date', 'q'", "--column q"),
    "no column": (years(f"WY,{NAMES}"), "--column Oct", "leave out --column", "--column ''"),
    "series": (
        *(table("date,site,q", "%F,A,1250\n%F,B,7"), ""),
        *("--where 'site=A'", "--where 'site=A'"),
    ),
    "unknown series": (
        *(table("date,site,q", "%F,A,1250"), "--where site=C"),
        *("Choose from 'A'", "--where site=A"),
    ),
    "versions": (PLAIN + "2001-03-01,7", "", "--duplicates first", "--duplicates first"),
    "fill": (PLAIN.replace(GAP, ""), "", "--fill linear", "--fill linear"),
    "fill a code": (PLAIN.replace(GAP, "2001-03-01,-777\n"), "", "seasonal", "--fill seasonal"),
    "garbled": (PLAIN.replace(GAP, "2001-03-01,<2\n"), "", "with --fill", "--fill linear"),
    "other months": (PLAIN + "2003-05-01,7", "", "--from and --until", "--until 2002-09"),
    "whole months": (PLAIN, "--from 1990", "from 2000-10 to 2002-09", "--from 2000-10"),
    "monthly in part": (
        *(PLAIN + table("", "%F,{d.day}", pd.date_range("2002-10-01", periods=9)), ""),
        *("monthly only in part", "--until 2002-09"),
    ),
    "decimal": (table("date;q", "%F;1.250"), "", "--decimal , if it is 1250", "--decimal ,"),
    "no dates": (table("q", "1250"), "", "give --first-month", "--first-month 2000-10"),
    "counted months": (
        *(table("month,q", "%b,1250"), "--first-month 2000-01"),
        *("'Oct' is not 2000-01", "--first-month 2000-10"),
    ),
    "water years": (
        *(years(f"Year,{NAMES}"), ""),
        *("ends in 2001, give --first-month 2000-10", "--first-month 2000-10"),
    ),
    "no header": (years(""), "", "2000-10 if it starts in October 2000", "--first-month 2000-10"),
    "spans": (
        *(years(f"Year,{BY_NAME}", ["2000/01", "2001/02"]), ""),
        *("as --first-month 2000-10 if it starts in October 2000.", "--first-month 2000-10"),
    ),
    "cut numbers": (table("date,q", "%F,1,250.0"), "", "put quotes", ("1,250.0", '"1,250.0"')),
    "unnamed column": (table("date,q", "%F,1250,7"), "", "name the further", ("q", "q,level")),
    "open quote": (PLAIN.replace(GAP, f'"{GAP}'), "", "line 7: a quotation", ('"', "")),
    "empty line": (
        *(table("q", "1250", MONTHS[:9]) + table("", "1250", MONTHS[10:]), "--first-month 2000-10"),
        *("Write NA", ("\n\n", "\nNA\n")),
    ),
    "short row": (
        *(
            years(f"WY,{NAMES}", (2001, 2002, 2003))
            .replace("2002,1250", "2002")
            .replace(",", " ")
            .replace("1250 ", "1250.0 ", 3),
        ),
        *("--until 2002-09", "Write NA", ("2002 ", "2002 NA ")),
    ),
    "unread dates": (
        *(table("date,q", "%Y~%m,1250"), "--first-month 2000-10"),
        *("months as 2024-01", ("~", "-")),
    ),
}


@pytest.mark.parametrize(("text", "options", "advice", "remedy"), ADVICE.values(), ids=ADVICE)
def test_following_the_advice_gives_the_record(read, text, options, advice, remedy):
    with pytest.raises(FewstepError, match=re.escape(advice)):
        read(text, options)
    if isinstance(remedy, str):
        volumes = read(text, f"{options} {remedy}")
    else:
        volumes = read(text.replace(*remedy), options + " --fill linear" * ("NA" in advice))
    assert list(volumes.index) == list(TRUTH.index)
    np.testing.assert_allclose(volumes, TRUTH)


def numbered(word, count):
    return ",".join(f"{word}{at + 1}" for at in range(count))


# No option can make these right, so none may be offered. The file, and the cause to be named.
BEYOND_OPTIONS = {
    "weeks alone": (table("semana,q", "%V,7", WEEKS), "by 'semana'"),
    "unnamed weeks": (table("", "%G %V 7.5", WEEKS), "52 rows a year"),
    "packed weeks": (table("when,q", "%G%V,7", WEEKS), "no date that can be read"),
    "packed days": (table("when,q", "%Y%j,7", DAYS), "no date that can be read"),
    "unknown dates": (table("", "%Y~%m~%d 7", DAYS), "no date that can be read"),
    "day first, packed": (table("", "%d%m%Y 7", DAYS), "no date that can be read"),
    "short years, packed": (table("", "%y%m%d 7", DAYS[92:]), "no date that can be read"),
    "no years": (table("when,q", "%d %b,7", WEEKS), "no date that can be read"),
    "Unix time": (table("t,q", "{d.value},7", DAYS), "no date that can be read"),
    "days counted": (table("day,q", "%j,7", DAYS), "by 'day'"),
    "years": (years("year,q", range(1950, 1980), 1), "1 row a year"),
    "unnamed weeks across": (years("", range(1950, 1980), 52), "1 row a year"),
    "unnamed days across": (table("", "%Y,%m" + ",{d.month}.5" * 31, MONTHS[3:]), "spreads each"),
    "no times": (table("date,q", "%F,{d.hour}", HOURS), "Most dates are repeated"),
    "a spelling": (table("date,q", "%F,{d.day}", DAYS).replace("1\n", "1(3\n"), "those like it"),
    "a level": (table("date,Stage (ft)"), "a level"),
}


@pytest.mark.parametrize(("text", "cause"), BEYOND_OPTIONS.values(), ids=BEYOND_OPTIONS)
def test_no_option_is_offered_that_would_misread(read, text, cause):
    for options in ("", "--first-month 2001-01"):
        with pytest.raises(FewstepError, match=cause) as caught:
            read(text, options)
        assert "--" not in str(caught.value).partition("record")[2]


@pytest.mark.parametrize(
    ("text", "withheld"),
    [
        (table("Daily flow", "7", DAYS), "--first-month"),
        (PLAIN + table("", "%F,50", pd.date_range("2002-10-01", periods=92)), "--fill"),
        (table("date,site,q", "%F,A,1250\n%F,B,7"), "--duplicates"),
    ],
)
def test_advice_that_does_not_fit_is_withheld(read, text, withheld):
    with pytest.raises(FewstepError) as caught:
        read(text)
    assert withheld not in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        table("n,q", "{d.day_of_year},1250"),
        table("quarter,days,q", "{d.quarter},{d.days_in_month},1250"),
        table("year,q", "%Y,1250"),
        "time,q" + "".join(f"\n{2000.75 + at / 12:.3f},1250" for at in range(24)),
    ],
)
def test_undated_months_may_have_other_columns(read, text):
    assert read(text, "--first-month 2000-10 --column q").equals(TRUTH)


def test_times_written_as_plain_numbers_are_not_duplicates(read):
    for header in ("date,hour,q", "date,time,q"):
        assert read(table(header, "%F,%H%M,{d.hour}", HOURS)).tolist() == [31 * 36, 30 * 36]


def test_the_advised_date_order_gives_the_date_shown(read):
    text = table("date,q", "01/%m/2001,1250", MONTHS[3:15])
    with pytest.raises(FewstepError, match=r"--date-order dmy \(2001-02-01\)"):
        read(text)
    assert str(read(text, "--date-order dmy").index[1]) == "2001-02"
    with pytest.raises(FewstepError, match="one whole month"):
        read(text, "--date-order mdy")
