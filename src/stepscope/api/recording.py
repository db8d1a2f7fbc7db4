"""Recording from within a program or notebook."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from stepscope.recorder.folder import claim_folder
from stepscope.recorder.in_process import recording_block

if TYPE_CHECKING:
    from stepscope.api.capture import Capture


@dataclass(frozen=True)
class Recording:
    """The capture that a `record` block writes. It is complete once the block has ended."""

    path: Path

    def load(self) -> "Capture":
        """Read it, as `stepscope.load` does."""
        # Imported here, to keep Polars and its threads out of the process that is being measured.
        from stepscope.api.capture import load

        return load(self.path)


@contextmanager
def record(path: str | os.PathLike[str], *, overwrite: bool = False) -> Iterator[Recording]:
    """Record what TensorFlow or JAX does within a `with` block into the folder `path`.

    The whole block is recorded, so keep it to a few steps. The capture is saved even if the block
    raises. Raises UsageError if `path` holds anything, unless that is a capture and `overwrite`
    is set.
    """
    folder = claim_folder(path, overwrite, "overwrite=True").absolute()
    with recording_block(folder):
        yield Recording(folder)
