"""`stepscope convert`."""

import sys
from typing import Annotated, Literal

import typer


def register(app: typer.Typer) -> None:
    app.command()(convert)


def _list_types(asked: bool) -> None:
    if asked:
        from stepscope.proto.names import ALL_TYPES

        print("\n".join(sorted(ALL_TYPES)))
        raise typer.Exit


def convert(
    file: Annotated[
        str,
        typer.Argument(metavar="FILE", help="One message, gzipped or not; - for standard input."),
    ],
    to: Annotated[
        Literal["binary", "text", "json"],
        typer.Option("--to", case_sensitive=False, help="The encoding to write."),
    ],
    message_type: Annotated[
        str | None,
        typer.Option(
            "--type", metavar="MESSAGE", help="Which message it is, where the content cannot tell."
        ),
    ] = None,
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            show_default=False,
            help="Write here, not to standard output; gzipped if the name ends in .gz.",
        ),
    ] = "-",
    list_types: Annotated[
        bool,
        typer.Option(
            "--list-types", callback=_list_types, is_eager=True, help="List the messages and exit."
        ),
    ] = False,
) -> None:
    """Write a TensorFlow message as binary, text or JSON."""
    import gzip

    from stepscope.api.conversion import convert_file
    from stepscope.atomic import write_atomically
    from stepscope.errors import UsageError
    from stepscope.views.escaping import printable

    if to == "binary" and output == "-" and sys.stdout.isatty():
        raise UsageError("binary would garble the terminal; give -o FILE, or redirect the output")
    conversion = convert_file(file, to, message_type)
    if conversion.warning:
        print(f"stepscope: warning: {printable(conversion.warning)}", file=sys.stderr)
    if output == "-":
        sys.stdout.buffer.write(conversion.content)
    elif output.endswith(".gz"):
        write_atomically(output, gzip.compress(conversion.content, mtime=0))
    else:
        write_atomically(output, conversion.content)
