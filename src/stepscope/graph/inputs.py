"""How a node names its inputs."""

from typing import NamedTuple

CONTROL = -1
"""The port of a control input."""


class Input(NamedTuple):
    """In a function body, `port` counts within the output argument named `output`."""

    node: str
    port: int
    output: str | None = None


def parse_input(text: str) -> Input:
    """`^node`, `node` or `node:port`, as a graph spells them."""
    if text.startswith("^"):
        return Input(text[1:], CONTROL)
    node, colon, port = text.rpartition(":")
    return Input(node, int(port)) if colon and _is_port(port) else Input(text, 0)


def parse_function_input(text: str) -> Input:
    """`^node`, `argument` or `node:output:index`, as a function body spells them."""
    plain = parse_input(text)
    node, colon, output = plain.node.partition(":")
    return Input(node, plain.port, output) if colon else plain


def node_of(text: str) -> str:
    """The node that an input or tensor name refers to, in either spelling."""
    return text.removeprefix("^").partition(":")[0]


def _is_port(text: str) -> bool:
    return text.isdecimal() and len(text) < 10
