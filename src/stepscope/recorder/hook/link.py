"""A recorded process's line to the launcher: one connection for each message and its reply."""

from __future__ import annotations

import array
import json
import socket
from collections.abc import Sequence
from typing import Any

_PATIENCE_SECONDS = 30


def ask(address: str, message: dict[str, Any], descriptors: Sequence[int] = ()) -> Any:
    """The launcher's reply, or None if it has gone."""
    rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", descriptors))]
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_PATIENCE_SECONDS)
            connection.connect(address)
            connection.sendmsg([b"\n"], rights if descriptors else [])
            connection.sendall(json.dumps(message).encode() + b"\n")
            with connection.makefile("rb") as reply:
                return json.loads(reply.readline())
    except (OSError, ValueError):
        return None
