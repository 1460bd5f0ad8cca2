"""The peers' virtual environments, which keep them out of fewstep's dependencies.

    python benchmarks/peers/environments.py [jax] [mushroom] [quantecon] [sb3] [sbx]

creates them under benchmarks/.venvs. MushroomRL needs `python3.11` on the path, and SBX needs
`python3.14`. Nothing uses a GPU, so pointing pip at PyTorch's CPU builds saves several gigabytes.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
FOLDER = HERE.parent / ".venvs"
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}

_INSTALLS = {
    "jax": ["jax==0.12.2"],
    "quantecon": ["quantecon==0.13.1"],
    # MushroomRL's own pins, but for PyTorch: it is imported, and these learners never call it.
    "mushroom": [
        "torch==2.13.0 numpy==1.24.4 scipy==1.15.2 scikit-learn==1.6.1 matplotlib==3.10.1 "
        "joblib==1.4.2 tqdm==4.67.1 pygame==2.6.1 opencv-python-headless<4.12",
        "--no-deps mushroom-rl==1.10.2",
    ],
    # Of rl-zoo only the files of tuned settings are read.
    "sb3": ["stable-baselines3==2.9.2 pyyaml", "--no-deps rl_zoo3==2.9.2"],
    "sbx": ["stable-baselines3==2.9.2 sbx-rl==0.28.0 gymnasium[mujoco]"],
}
_OLDER_PYTHONS = {"mushroom": "python3.11", "sbx": "python3.14"}


class AbsentError(Exception):
    """A peer's environment has not been created."""


def python_of(peer):
    return FOLDER / peer / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def ask(peer, *arguments):
    """Run a peer's baseline on one thread, and return the JSON that it prints last."""
    if not python_of(peer).exists():
        raise AbsentError(f"run `python benchmarks/peers/environments.py {peer}`")
    command = [python_of(peer), HERE / f"{peer}_baseline.py", *map(str, arguments)]
    printed = subprocess.check_output(command, env=os.environ | ONE_THREAD, text=True)
    return json.loads(printed.splitlines()[-1])


def create(peer):
    if not python_of(peer).exists():
        python = _OLDER_PYTHONS.get(peer, sys.executable)
        subprocess.check_call([python, "-m", "venv", FOLDER / peer])
    for arguments in _INSTALLS[peer]:
        subprocess.check_call([python_of(peer), "-m", "pip", "install", "-q", *arguments.split()])


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(_INSTALLS):
        sys.exit(f"Unknown peer {unknown.pop()!r}. The choices are: {', '.join(_INSTALLS)}.")
    for name in sys.argv[1:] or _INSTALLS:
        print(f"Installing {name}", flush=True)
        create(name)
