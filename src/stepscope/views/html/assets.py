"""The page's style sheets and scripts, as they are written, joined for inlining."""

import re
from functools import cache
from importlib.resources import files

_STYLES = ("theme", "layout", "tables", "charts")
_IMPORT = re.compile(r'^import \{([^}]+)\} from "\./(\w+)\.js";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async function|function|const|class) (\w+))", re.MULTILINE)


@cache
def style_sheet() -> str:
    return "\n".join(_read("styles", f"{name}.css") for name in _STYLES)


@cache
def script() -> str:
    """`main.js` after all that it imports, each module in a scope of its own.

    Modules in one file cannot import each other, so ours keep to the two forms matched above.
    """
    linked: dict[str, str] = {}

    def link(name: str) -> None:
        source = _read("scripts", f"{name}.js")
        for _, imported in _IMPORT.findall(source):
            if imported not in linked:
                link(imported)
        exported = ", ".join(found for _, found in _EXPORT.findall(source))
        body = _EXPORT.sub(r"\1", _IMPORT.sub(r"const {\1} = modules.\2;", source))
        linked[name] = f"modules.{name} = (() => {{\n{body}return {{ {exported} }};\n}})();\n"

    link("main")
    return "const modules = {};\n" + "".join(linked.values())


def _read(folder: str, name: str) -> str:
    return (files(__package__) / folder / name).read_text(encoding="utf-8")
