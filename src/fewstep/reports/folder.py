"""Output folders, in which a command replaces only the files that it wrote itself."""

import json
from collections.abc import Iterable
from pathlib import Path

from fewstep.core.errors import DataError
from fewstep.core.files import PathLike, as_path, write_text

MANIFEST = ".fewstep-output.json"
_FORMAT = 1


def check_folder(path: PathLike, kind: str, names: Iterable[str]) -> Path:
    """Refuse ``path`` if writing ``names`` there would replace anything but ``kind``'s own output.

    Nothing is written, so call this before long work. A name may be a file's or a subfolder's.
    """
    folder = as_path(path)
    if folder.exists() and not folder.is_dir():
        raise DataError(f"{folder} is a file, but the results need a folder.")
    ours = {MANIFEST, *_read_manifest(folder).get(kind, [])}
    taken = [
        name for name in (*names, MANIFEST) if _is_foreign(folder / name, claimed=name in ours)
    ]
    if taken:
        raise DataError(
            f"{folder} already holds {', '.join(taken)}, which no {kind} wrote. "
            "Nothing was overwritten: choose another folder."
        )
    return folder


def claim_folder(path: PathLike, kind: str, names: Iterable[str]) -> Path:
    """Check the folder, create it, and note that ``names`` in it belong to ``kind`` from now on."""
    claimed = set(names)
    folder = check_folder(path, kind, sorted(claimed))
    owners = _read_manifest(folder)
    files = {owner: sorted(set(owned) - claimed) for owner, owned in owners.items()}
    files[kind] = sorted(claimed.union(owners.get(kind, [])))
    write_text(folder / MANIFEST, json.dumps({"format": _FORMAT, "files": files}, indent=1))
    return folder


def owned_by(path: PathLike, kind: str) -> set[str]:
    """The names in the folder that ``kind`` has claimed."""
    return set(_read_manifest(as_path(path)).get(kind, []))


def _is_foreign(path: Path, claimed: bool) -> bool:
    """No command makes links, and writing through one would replace a file somewhere else."""
    return path.is_symlink() or (path.exists() and not claimed)


def _read_manifest(folder: Path) -> dict[str, list[str]]:
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] != _FORMAT:
            raise ValueError("unknown format")
        return {kind: [str(name) for name in names] for kind, names in manifest["files"].items()}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise DataError(
            f"Cannot tell whose files are in {folder}, because {MANIFEST} cannot be read "
            f"({error}). Choose another folder."
        ) from error
