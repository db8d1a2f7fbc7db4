"""Lists and near misses in messages."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


def listed(names: Iterable[str], most: int = 4, last: str = "and") -> str:
    """`a, b and c`, or `a, b, c, d and 7 more`."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) > most:
        return f"{', '.join(distinct[:most])} {last} {len(distinct) - most:,} more"
    return f" {last} ".join(filter(None, (", ".join(distinct[:-1]), *distinct[-1:])))


def near_misses(name: str, known: Collection[str], most: int = 4) -> list[str]:
    """What a mistyped name may have meant, ignoring case and underscores; likeliest first."""
    folded: dict[str, str] = {}
    for candidate in sorted(known, key=len):
        folded.setdefault(_fold(candidate), candidate)
    wanted = _fold(name)
    containing = [key for key in folded if wanted and wanted in key][:most]
    close = get_close_matches(wanted, folded, most, cutoff=0.75)
    return [folded[key] for key in dict.fromkeys([*close[:1], *containing, *close])][:most]


def did_you_mean(name: str, known: Collection[str]) -> str:
    misses = near_misses(name, known)
    return f"; did you mean {listed(misses, last='or')}?" if misses else ""


def _fold(name: str) -> str:
    return name.lower().replace("_", "")
