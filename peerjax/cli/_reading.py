"""The flags that say how to read a table, shared by every subcommand that reads one."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TextIO

from absl import flags

from peerjax.cli._terminal import say, say_all

if TYPE_CHECKING:
    from peerjax.tables import ReadOptions, Table

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_DECIMALS = {"point": ".", "comma": ",", ".": ".", ",": ","}


def define_feature_flags(values: flags.FlagValues) -> None:
    """Adds the flags for the features, which `_rows.choose_features` reads."""
    flags.DEFINE_list("free_text", None, "Columns of free text; detected if omitted.", values)
    flags.DEFINE_string("text_encoder", None, "Pretrained text model: hub name or folder.", values)
    flags.DEFINE_list("image", None, "Column of image paths, relative to the table.", values)
    flags.DEFINE_string("image_encoder", None, "Pretrained image model; DINOv2 if omitted.", values)
    flags.DEFINE_list("keep", [], "Columns to use though they seem to give the label away.", values)


def define_label_flags(values: flags.FlagValues) -> None:
    """Adds the flags that `_labels.read_classes` reads."""
    flags.DEFINE_list("missing_label", [], "More labels that mean no label: skip,...", values)
    flags.DEFINE_list("keep_label", [], "Labels such as NA that are classes.", values)


def define_reading_flags(values: flags.FlagValues) -> None:
    """Adds the reader's flags. Call it last, so that `--help` lists a command's own flags first."""
    flags.DEFINE_string("separator", None, "Field separator, if misdetected: ';', tab, ...", values)
    flags.DEFINE_enum("decimal", None, _DECIMALS, "The decimal mark, if 1,234 is unclear.", values)
    flags.DEFINE_enum(
        "date_order", None, ["dmy", "mdy"], "The order, if 01/02/24 is unclear.", values
    )
    flags.DEFINE_string("encoding", None, "Text encoding, if not UTF-8: cp1252, ...", values)
    flags.DEFINE_bool("header", None, "The table starts with names; or --noheader.", values)
    flags.DEFINE_integer(
        "skip_rows", None, "Lines to skip at the top.", lower_bound=0, flag_values=values
    )
    flags.DEFINE_string("sheet", None, "Sheet of a workbook, by name or position.", values)
    flags.DEFINE_list("missing", [], "More ways in which a feature says no value: -999,...", values)
    flags.DEFINE_list("text", [], "Columns to read as categories.", values)
    flags.DEFINE_bool(
        "match_case", None, "A and a, or 1 and 01, differ; or --nomatch_case.", values
    )


def reading_options(values: flags.FlagValues) -> "ReadOptions":
    from peerjax.tables import ReadOptions

    separator = _SEPARATORS.get(values.separator, values.separator)
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise flags.Error(
            "--separator takes one character, or tab, space, comma, semicolon or pipe"
        )
    as_text = [values[flag].value for flag in ("text", "free_text", "image") if flag in values]
    return ReadOptions(
        separator=separator,
        decimal=_DECIMALS.get(values.decimal),
        date_order=values.date_order,
        encoding=values.encoding,
        header=values.header,
        skip_rows=values.skip_rows or 0,
        sheet=values.sheet,
        missing=tuple(values.missing),
        text=tuple(name for names in as_text for name in names or ()),
        match_case=values.match_case,
    )


def read(
    values: flags.FlagValues,
    path: str,
    *,
    label: str | None = None,
    aside: Sequence[str] = (),
    like: dict[str, Any] | None = None,
) -> "Table":
    """`read_table` under the flags. It prints nothing; see `announce`."""
    from peerjax.tables import read_table

    return read_table(path, reading_options(values), label=label, aside=aside, like=like)


def announce(table: "Table", stream: TextIO | None = None) -> None:
    """Prints what was detected in the file."""
    say(f"Read {table.source}: {table.description}.", stream=stream)
    say_all("Note", table.notes, stream)
