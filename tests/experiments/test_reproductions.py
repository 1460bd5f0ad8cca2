"""The shipped studies take minutes, so their verdicts are tested on invented scores."""

import functools
import itertools
import json
from importlib import resources

import numpy as np
import pytest
from matplotlib.layout_engine import ConstrainedLayoutEngine
from scipy import stats
from typer.testing import CliRunner

import fewstep as fs
from fewstep.cli.app import app
from fewstep.experiments.cells import plan
from fewstep.experiments.reproductions import opposition, reproducing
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
    if critic == "AC-LSTD":
        level, rho = level * (1 if power > 0 else 2), 500
    if lam == 1 and critic in ("AC-RLSTD", "AC-iLSTD-greedy"):
        level = 60
    swings = 1 + 2 * (np.arange(21) % 2) * (critic == "AC-TD" and power > 0)
    return swings * (level * (rho / 500) ** 0.1) ** power


def as_the_opposition_paper_says(cell, seed, power=1):
    scheme, place = cell.given["opposition"], cell.place
    gain = {"none": 1, "random": 1.2, "type-1": 1.5, "type-2": 2, "all": 2.5}[scheme]
    gain *= 1.5 if "values" in cell.given else 1
    favoured = ("20x20 grid", "reservoir, 50 years", "reservoir, 1,000 years")
    gain **= power * (2 if place.label in favoured else 1)
    if place.protocol.threshold is None:
        return -100 / gain
    return np.where(np.array(place.protocol.marks) >= 500 / gain, 0, -1000)


PAPERS = [
    ("actor-critic", as_the_actor_critic_paper_says),
    ("opposition", as_the_opposition_paper_says),
]


@pytest.mark.parametrize(("paper", "score"), PAPERS)
def test_every_check_can_come_out_either_way(invented, paper, score):
    study, module = shipped(paper), reproducing.PAPERS[paper]
    for power, expected in [(1, HOLDS), (-1, FAILS)]:
        results = invented(study, functools.partial(score, power=power))
        for claim in [*module.claims(results), *module.asides(results)]:
            assert {claim.verdict, *claim.findings} == {expected}, claim.text


@pytest.mark.parametrize(
    ("number", "task", "agent", "rival"),
    [
        (1, "10x10 grid", "q-lambda (opposition=type-2)", "q-lambda (opposition=none)"),
        (1, "reservoir, 50 years", "sarsa (opposition=type-1)", "sarsa (opposition=none)"),
        (
            2,
            "reservoir, 50 years",
            "q-learning (opposition=type-1)",
            "q-learning (opposition=none)",
        ),
        (3, "20x20 grid", "sarsa (opposition=type-2)", "sarsa (opposition=none)"),
        (4, "6x6 grid", "sarsa (opposition=type-2)", "sarsa (opposition=random)"),
        (5, "6x6 grid", "q-learning (type-2, fitted)", "q-learning (opposition=type-1)"),
    ],
)
def test_one_losing_case_cannot_hide_in_a_pool(invented, number, task, agent, rival):
    results = invented(shipped("opposition"), as_the_opposition_paper_says)
    results.cell(task, agent).curves[:] = results.cell(task, rival).curves
    assert opposition.claims(results)[number - 1].verdict == OPEN


@pytest.mark.parametrize(
    ("paper", "task", "twins"),
    [
        ("actor-critic", "noisy pendulum", [("AC-RLSTD (lam=0.8)", "AC-RLSTD (rho=500)")]),
        ("opposition", "6x6 grid", []),
    ],
)
def test_no_agent_is_its_rival_under_another_name(paper, task, twins):
    """The one pair of twins belongs to two figures, and is never compared."""
    learned = {}
    for cell, *_ in plan(shipped(paper)):
        if cell.place.label == task:
            steps = 5 if cell.given.get("opposition") == "all" else 80
            with fs.interpreted():
                run = fs.train(cell.place.source.environment(), cell.agent, steps=steps)
                states = range(36) if paper == "opposition" else [(0.1, 0.2), (-0.5, 1.0)]
                learned[cell.label] = [run.value(state) for state in states]
    alike = [
        (one, other)
        for one, other in itertools.combinations(learned, 2)
        if paper == "actor-critic" or one.split()[0] == other.split()[0]
        if np.allclose(learned[one], learned[other], rtol=1e-6, atol=0)
    ]
    assert len(learned) >= 20
    assert alike == twins


@pytest.mark.parametrize(("paper", "score"), PAPERS)
def test_the_command_lists_the_claims_and_writes_the_report(
    invented, monkeypatch, tmp_path, paper, score
):
    monkeypatch.setattr(reproducing, "run_study", lambda *_, **__: invented(shipped(paper), score))
    monkeypatch.setattr("fewstep.experiments.report.encode", lambda *_: b"")
    monkeypatch.setattr(ConstrainedLayoutEngine, "execute", lambda *_: None)  # half of the time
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
    assert Claim("", "", pooled("own", "", {("a",): clear, ("b",): noisy})).verdict == HOLDS
    assert Claim("", "", pooled("own", "", {("a",): clear, ("b",): contrary})).verdict == OPEN
    assert Claim("", "", pooled("own", "", {("a",): contrary, ("b",): noisy})).verdict == FAILS


def test_a_pool_lists_each_value_of_a_factor_and_each_case():
    gains = {("a", "x"): 2, ("a", "y"): 8, ("b", "x"): 0.5, ("b", "y"): 2}
    checks = pooled("own", "all", {case: np.full(8, gain) for case, gain in gains.items()})
    assert {check.text: check.value for check in checks} == pytest.approx(
        {"all": 2, "a": 4, "b": 1, "x": 1, "y": 4} | {", ".join(k): v for k, v in gains.items()}
    )
    assert [check.text for check in checks if check.needed] == ["all"]


def test_equal_agents_seldom_get_a_verdict():
    rng = np.random.default_rng(0)
    found = verdicts(
        Claim("", "", [ratio("own", "", rng.lognormal(size=20))]) for _ in range(1_000)
    )
    assert 10 < found.count(HOLDS) < 40
    assert 10 < found.count(FAILS) < 40
    assert Claim("", "", []).verdict == OPEN


def test_rival_readings_must_agree():
    up, down = (ratio("one", "", np.array(r * 4)) for r in ([2, 3], [0.2, 0.3]))
    pairs = [(up, up), (up, down), (down, down)]
    claims = [Claim("", "", [a, b._replace(task="other")], ambiguous=True) for a, b in pairs]
    assert verdicts(claims) == [HOLDS, OPEN, FAILS]
