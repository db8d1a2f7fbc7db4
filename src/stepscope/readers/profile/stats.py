"""The stats of XPlane events, as columns."""

from collections.abc import Iterable

import polars as pl
from polars.datatypes import DataTypeClass

from stepscope.proto import XEvent, XStat
from stepscope.proto.columns import Decoder, Serialised
from stepscope.readers.profile.events import StatTypes

_NUMBERS = ("int64_value", "uint64_value", "double_value")
_STATS = Decoder(
    XEvent, *(f"stats.{name}" for name in ("metadata_id", *_NUMBERS, "str_value", "ref_value"))
)


class StatReader:
    """Reads the stats of one plane, whose `names` also hold the strings that stats refer to."""

    def __init__(self, names: dict[int, str]) -> None:
        self.names = names
        self._ids: dict[str, list[int]] = {}
        for key, name in names.items():
            self._ids.setdefault(name, []).append(key)
        self._keys = pl.Series(list(names), dtype=pl.Int64)
        self._strings = pl.Series(list(names.values()), dtype=pl.String)

    def columns(
        self, entries: Serialised, rows: pl.Series, types: StatTypes, wanted: bool
    ) -> list[pl.Series]:
        """A column for each stat of these rows of `entries`; null where absent or not wanted."""
        columns = {
            name: pl.Series(name, dtype=dtype).clear(len(rows)) for name, dtype in types.items()
        }
        present = {key: name for name in types for key in self._ids.get(name, ())}
        if wanted and present and len(rows):
            stats = (
                _STATS.decode(entries.take(rows.to_arrow()))
                .with_row_index("position")
                .explode("stats")
                .unnest("stats")
                .filter(pl.col("metadata_id").is_in(list(present)))
            )
            for (key,), found in stats.partition_by("metadata_id", as_dict=True).items():
                name = present[key]
                values = found.select(
                    self._value(types[name].is_numeric(), types[name])
                ).to_series()
                columns[name] = columns[name].scatter(found["position"], values)
        return list(columns.values())

    def _value(self, numeric: bool, dtype: pl.DataType | DataTypeClass) -> pl.Expr:
        referred = pl.col("ref_value").cast(pl.Int64, strict=False)
        text = pl.coalesce(
            "str_value", referred.replace_strict(self._keys, self._strings, default=None)
        )
        if numeric:
            # Ids use all 64 bits, and are stored as signed or unsigned by their size.
            return pl.coalesce(
                *(
                    pl.col(name).cast(dtype, strict=False, wrap_numerical=name != "double_value")
                    for name in _NUMBERS
                )
            )
        return pl.coalesce(text, *(pl.col(name).cast(pl.String) for name in _NUMBERS)).cast(dtype)


def plain_stats(stats: Iterable[XStat], names: dict[int, str]) -> dict[str, object]:
    """The few stats of a plane or of a kind of event."""
    values: dict[str, object] = {}
    for stat in stats:
        if kind := stat.WhichOneof("value"):
            value = getattr(stat, kind)
            values[names.get(stat.metadata_id, "")] = (
                names.get(value) if kind == "ref_value" else value
            )
    return values
