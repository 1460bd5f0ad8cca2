"""``fewstep list``"""

import inspect

import fewstep as fs
from fewstep.cli.output import JsonFlag, print_json, print_rows
from fewstep.core.registry import ENVIRONMENTS
lazy from fewstep.agents.names import AGENTS, setting_names


def list_choices(as_json: JsonFlag = False) -> None:
    """List the agents with their settings, and the compiled environments."""

    environments = {
        env_id: str(inspect.getdoc(getattr(fs.envs, kind))).splitlines()[0].replace("``", "")
        for env_id, kind in ENVIRONMENTS.items()
    }
    if as_json:
        agents = {
            name: {"summary": named.summary, "settings": setting_names(name)}
            for name, named in AGENTS.items()
        }
        print_json({"agents": agents, "environments": environments})
        return
    print("Agents, and what --set can change:")
    rows = {name: f"{a.summary}: {', '.join(setting_names(name))}" for name, a in AGENTS.items()}
    print_rows(rows, indent=2)
    print("\nCompiled environments (any other Gymnasium id works too):")
    print_rows(environments, indent=2)
