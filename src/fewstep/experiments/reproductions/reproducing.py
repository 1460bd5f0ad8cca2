"""Running a shipped study, and judging its paper's claims."""

from collections.abc import Sequence
from importlib import resources
from typing import Any, NamedTuple

import pandas as pd

from fewstep.core.descriptions import strict_json
from fewstep.core.files import PathLike
from fewstep.core.settings import one_of
from fewstep.experiments.cells import plan
from fewstep.experiments.comparing import run_study
from fewstep.experiments.displays import with_interval
from fewstep.experiments.layout import REPORT, check_output
from fewstep.experiments.output import Comparison, write_results
from fewstep.experiments.report import report_files
from fewstep.experiments.reproductions import actor_critic, opposition
from fewstep.experiments.reproductions.claims import Claim
from fewstep.experiments.study import Study

_CLAIMS = "claims.json"
PAPERS = {"actor-critic": actor_critic, "opposition": opposition}


class Reproduction(NamedTuple):
    results: Comparison
    claims: Sequence[Claim]


def reproduce(
    paper: str,
    *,
    out: PathLike | None = None,
    seeds: int | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    progress: bool = False,
) -> Reproduction:
    """Reproduce ``"actor-critic"`` or ``"opposition"``. The options are :func:`compare`'s."""
    one_of("paper", paper, PAPERS)
    shipped = resources.files("fewstep.experiments.reproductions") / f"{paper}.toml"
    changes: dict[str, Any] = {} if seeds is None else {"seeds": seeds}
    with resources.as_file(shipped) as study:
        asked = Study.read(study, **changes)
    folder = check_output(out, (REPORT, _CLAIMS, "figures/*.svg", "figures/*.pdf"))
    options = {"workers": workers, "scheduler": scheduler, "progress": progress}
    results = run_study(asked, plan(asked), folder, **options)
    module = PAPERS[paper]
    claims = module.claims(results)
    if out is not None:
        report = report_files(
            results,
            module.gallery(results),
            "reproduction.html",
            paper=module,
            study=shipped.read_text(encoding="utf-8"),
            claims=[(claim, _checks_table(claim)) for claim in claims],
            asides=[(claim, _checks_table(claim)) for claim in module.asides(results)],
        )
        data = {"format": 1, "claims": [claim.as_data() for claim in claims]}
        write_results(results, out, [*report, (_CLAIMS, strict_json(data, indent=1))])
    return Reproduction(results, claims)


def _checks_table(claim: Claim) -> pd.DataFrame:
    rows = [
        (
            c["task"] if c["needed"] else "",
            c["check"] if c["needed"] else f"… {c['check']}",
            with_interval(c["value"], c["low"], c["high"]),
            c["verdict"],
        )
        for c in claim.as_data()["checks"]
    ]
    return pd.DataFrame(rows, columns=["Task", "Check", "Estimate", "Verdict"])
