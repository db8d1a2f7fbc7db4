"""A folder with a Parquet file for each table."""

import json
import os
import secrets
import shutil
from pathlib import Path

import polars as pl

from stepscope.capture.data import CaptureData
from stepscope.capture.plain_tables import listed_tables, plain_table
from stepscope.capture.result import SCHEMA_VERSION, plain
from stepscope.capture.table import Table
from stepscope.errors import OutputError

_MARK = "stepscope"
"""The key of the files' metadata, by which an earlier export is also known."""


def write_parquet(capture: CaptureData, folder: str) -> None:
    """The folder appears whole or not at all. Empty tables are written too, with their columns."""
    target = Path(os.path.realpath(folder))
    draft = target.parent / f".stepscope-{secrets.token_hex(4)}.tmp"
    try:
        draft.mkdir()
        for table in listed_tables():
            # Given a name, Polars would look in it for a URL or a home folder.
            with (draft / f"{table.name}.parquet").open("xb") as file:
                plain_table(capture, table).sink_parquet(file, metadata=_about(capture, table))
        check_replaceable(folder)
        _swap_in(draft, target)
    except (OSError, pl.exceptions.PolarsError) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise OutputError(f"cannot write {folder}: {reason}") from error
    finally:
        try:
            shutil.rmtree(draft, ignore_errors=True)
        except KeyboardInterrupt:
            # One Ctrl-C in a query is raised twice: by Polars, and then here by Python.
            shutil.rmtree(draft, ignore_errors=True)
            raise


def check_replaceable(folder: str) -> None:
    """Raise OutputError unless the folder is new, empty or holds only an earlier export."""
    path = Path(folder)
    if not path.exists():
        return
    if not path.is_dir():
        raise OutputError(f"{folder} is a file, and Parquet is written as a folder of files")
    if path.samefile("."):
        raise OutputError("the export would replace the current folder; name a new one inside it")
    for entry in sorted(path.iterdir()):
        if not _is_exported(entry):
            raise OutputError(
                f"{folder} holds {entry.name}, which is not from an earlier export; "
                "name a new or empty folder"
            )


def _about(capture: CaptureData, table: Table) -> dict[str, str]:
    about = {
        "schema": SCHEMA_VERSION,
        "table": table.name,
        "meaning": table.meaning,
        "columns": {name: meaning for name, (_, meaning) in table.columns.items()},
        "health": plain(capture.health),
    }
    return {_MARK: json.dumps(about)}


def _is_exported(path: Path) -> bool:
    """A file that was renamed is one that its owner means to keep."""
    if path.suffix != ".parquet" or path.is_symlink() or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return bool(json.loads(pl.read_parquet_metadata(file)[_MARK])["table"] == path.stem)
    except (OSError, pl.exceptions.PolarsError, KeyError, TypeError, ValueError):
        return False


def _swap_in(draft: Path, target: Path) -> None:
    """A folder cannot be renamed over one that has files, so the old one steps aside first."""
    if not target.exists():
        draft.rename(target)
        return
    shutil.copymode(target, draft)
    earlier = draft.with_suffix(".old")
    try:
        target.rename(earlier)
        draft.rename(target)
    finally:
        if not target.exists():
            earlier.rename(target)
        shutil.rmtree(earlier, ignore_errors=True)
