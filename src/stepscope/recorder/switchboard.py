"""The launcher's end of the hook's link: a socket in a folder that only this user can enter."""

import json
import os
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

Answer = Callable[[dict[str, Any], list[int]], object]
"""Takes a message and the descriptors sent with it, which it must duplicate to keep."""

_LONGEST_FOLDER = 70  # A socket's whole path must fit in about 100 bytes.
_MOST_DESCRIPTORS = 3
_PATIENCE_SECONDS = 5


@contextmanager
def switchboard(answer: Answer) -> Iterator[str]:
    """Answers messages one at a time, at the address that it yields."""
    parent = None if len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_FOLDER else "/tmp"
    with (
        tempfile.TemporaryDirectory(prefix="stepscope-", dir=parent) as folder,
        socket.socket(socket.AF_UNIX) as listener,
    ):
        address = os.path.join(folder, "link")
        listener.bind(address)
        listener.listen(socket.SOMAXCONN)
        closing = threading.Event()
        thread = threading.Thread(target=_serve, args=(listener, answer, closing), daemon=True)
        thread.start()
        try:
            yield address
        finally:
            closing.set()
            with suppress(OSError), socket.socket(socket.AF_UNIX) as waker:
                waker.connect(address)
            thread.join(_PATIENCE_SECONDS)


def _serve(listener: socket.socket, answer: Answer, closing: threading.Event) -> None:
    while not closing.is_set():
        # A process can be killed in the middle of a message.
        with suppress(OSError, ValueError), listener.accept()[0] as connection:
            connection.settimeout(_PATIENCE_SECONDS)
            descriptors = socket.recv_fds(connection, 1, _MOST_DESCRIPTORS)[1]
            try:
                with connection.makefile("rb") as stream:
                    reply = answer(json.loads(stream.readline()), descriptors)
            finally:
                for descriptor in descriptors:
                    os.close(descriptor)
            connection.sendall(json.dumps(reply).encode() + b"\n")
