"""Named arrays as a .npz file."""

import io
import zipfile
from collections.abc import Mapping
from typing import Any

from numpy.lib.format import write_array
from numpy.typing import NDArray


def arrays_as_npz(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """Unlike `numpy.savez`, this takes any name, `file` included."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_array(member, array, allow_pickle=False)
    return content.getvalue()
