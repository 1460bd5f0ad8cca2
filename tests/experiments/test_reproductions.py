"""The shipped studies take minutes, so their verdicts are tested on invented scores."""

import json
from importlib import resources

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

from fewstep.cli.app import app
from fewstep.experiments.reproductions import actor_critic, opposition, reproducing
from fewstep.experiments.reproductions.claims import (
    FAILS,
    HOLDS,
    OPEN,
    Claim,
    majority,
    pooled,
    ratio,
)
from fewstep.experiments.study import Study


def shipped(paper):
    return Study.read(resources.files(reproducing.__package__) / f"{paper}.toml", seeds=12)


def verdicts(claims):
    return [claim.verdict for claim in claims]


def as_the_actor_critic_paper_says(cell, seed, power=1):
    lam, rho, critic = cell.given["lam"], cell.given.get("rho", 500), cell.family
    if cell.place.label == "mountain car":
        return -((100 + rho) ** power)
    level = {"AC-TD": 10, "AC-iLSTD-random": 40, "AC-iLSTD-greedy": 50}.get(critic, 60) * (1 + lam)
    if lam == 1 and critic in ("AC-RLSTD", "AC-iLSTD-greedy"):
        level = 60
    swings = 1 + 2 * (np.arange(21) % 2) * (critic == "AC-TD" and power > 0)
    return swings * (level * (rho / 500) ** 0.1) ** power


def as_the_opposition_paper_says(cell, seed, power=1):
    scheme, place = cell.given["opposition"], cell.place
    gain = {"none": 1, "type-2": 2}.get(scheme, 1.5) * (1.5 if "values" in cell.given else 1)
    favoured = ("20x20 grid", "reservoir, 50 years", "reservoir, 1,000 years")
    gain **= power * (2 if place.label in favoured else 1)
    if place.protocol.threshold is None:
        return -100 / gain
    return np.where(np.array(place.protocol.marks) >= 500 / gain, 0, -1000)


@pytest.mark.parametrize(
    ("paper", "score", "count"),
    [
        (actor_critic, as_the_actor_critic_paper_says, 6),
        (opposition, as_the_opposition_paper_says, 5),
    ],
)
def test_verdicts_follow_the_data(invented, paper, score, count):
    study = shipped(paper.__name__.rpartition(".")[2].replace("_", "-"))
    assert verdicts(paper.claims(invented(study, score))) == [HOLDS] * count
    reverse = invented(study, lambda cell, seed: score(cell, seed, power=-1))
    assert verdicts(paper.claims(reverse)) == [FAILS] * count


@pytest.mark.parametrize(
    ("paper", "score"),
    [
        ("actor-critic", as_the_actor_critic_paper_says),
        ("opposition", as_the_opposition_paper_says),
    ],
)
def test_the_command_lists_the_claims_and_writes_the_report(
    invented, monkeypatch, tmp_path, paper, score
):
    monkeypatch.setattr(reproducing, "compare", lambda *_, **__: invented(shipped(paper), score))
    monkeypatch.setattr("fewstep.experiments.report.write_figures", lambda *_: None)
    answer = CliRunner().invoke(app, ["reproduce", paper, "--out", str(tmp_path), "--json"])
    claims, page = (
        json.loads(answer.stdout)["claims"],
        (tmp_path / "report.html").read_text("utf-8"),
    )
    assert {claim["verdict"] for claim in claims} == {HOLDS}
    assert claims[-1]["claim"] in page
    assert page.count("<svg") >= 3


def test_a_ratios_interval_is_students():
    ratios = np.random.default_rng(0).lognormal(size=9)
    expected = np.exp(stats.ttest_1samp(np.log(ratios), 0).confidence_interval(0.95))
    assert ratio("task", "", ratios).interval(0.95) == pytest.approx(expected)


def test_a_claim_needs_every_check_on_the_papers_own_tasks():
    up, down, mixed = (ratio("own", "", np.array(r * 4)) for r in ([2, 3], [0.2, 0.3], [0.5, 2]))
    checks = [[up, up], [up, mixed], [up, mixed, down], [ratio("own", "", np.array([2.0, 2.0]))]]
    assert verdicts(Claim("", "", each) for each in checks) == [HOLDS, OPEN, FAILS, OPEN]
    carried = Claim("", "", [up, down._replace(task="other")], apart=["other"])
    assert (carried.verdict, carried.by_task["other"]) == (HOLDS, FAILS)
    assert majority("own", "", np.arange(20) < 11).verdict(among=1) == OPEN


def test_a_pooled_check_needs_no_single_case_but_is_stopped_by_a_contrary_one():
    clear, noisy, contrary = (np.array(r * 4) for r in ([8, 9], [0.8, 1.25], [0.5, 0.6]))
    assert Claim("", "", pooled("own", "", {"a": clear, "b": noisy})).verdict == HOLDS
    assert Claim("", "", pooled("own", "", {"a": clear, "b": contrary})).verdict == OPEN
    assert Claim("", "", pooled("own", "", {"a": contrary, "b": noisy})).verdict == FAILS


def test_rival_readings_must_agree():
    up, down = (ratio("one", "", np.array(r * 4)) for r in ([2, 3], [0.2, 0.3]))
    pairs = [(up, up), (up, down), (down, down)]
    claims = [Claim("", "", [a, b._replace(task="other")], ambiguous=True) for a, b in pairs]
    assert verdicts(claims) == [HOLDS, OPEN, FAILS]
