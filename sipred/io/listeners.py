"""Listeners as users give them: a standard name, inline thresholds, a table, or Clarity's JSON."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from sipred.core.audiogram import Audiogram
from sipred.core.errors import SipredError, concerning, unknown
from sipred.core.fibres import FIBRE_PROFILES, FIBRE_TYPES, Fibres
from sipred.core.listener import Listener
from sipred.io.files import PathLike, read_json
from sipred.io.tables import BLANKS, parse_number, read_table

NO_RESPONSE_DB_HL = 120.0
_ID = re.compile(r"(listener|subject|participant|patient)(_?id)?|id|name")
_EAR = re.compile(r"ear|side")
_FREQUENCY = re.compile(r"(freq(uency)?|k?hz)(_?[(\[]?k?hz[)\]]?)?")
_THRESHOLD = re.compile(r"(threshold|level|hl|db|loss)(_?[(\[]?(db)?_?(hl)?[)\]]?)?")
_SEVERITY = re.compile(r"severity|hearing_loss")
_SIDES = {"l": "L", "left": "L", "le": "L", "r": "R", "right": "R", "re": "R", "both": "LR", "": "LR"}
_SIDE = "left|right|le|re|l|r"
_HERTZ = r"[\d.,]+(?:[_']\d{3})?_?k?_?(?:hz)?"
_WIDE = re.compile(rf"(?:({_SIDE})[_.-]*)?(?:f|hz|hl)?_?({_HERTZ})(?:[_.-]*\(?({_SIDE})\)?)?(?:_\(?db.*)?")
_AUDIOMETRIC = re.compile(r"\D+(125|250|500|750|1500|[123468](?:000|k))\D*")
Point = tuple[str, float, float | None]  # The ears, the frequency, and the threshold if it was tested.


def resolve_listeners(specs: Any, *, fibres: str | None = None) -> list[Listener]:
    """Listeners from one spec or several: objects, standard names, inline thresholds, or listener files."""
    found: list[Listener] = []
    for spec in specs if isinstance(specs, list | tuple) else [specs]:
        if isinstance(spec, Path) or (isinstance(spec, str) and _names_a_file(spec)):
            found += read_listeners(spec).values()
        else:
            found.append(parse_listener(spec) if isinstance(spec, str) else Listener.of(spec))
    if not found:
        raise SipredError("No listener was given; name one, such as N3.")
    return [replace(listener, fibres=parse_fibres(fibres)) for listener in found] if fibres else found


def resolve_listener(spec: Any, *, fibres: str | None = None) -> Listener:
    listeners = resolve_listeners(spec, fibres=fibres)
    if len(listeners) > 1:
        raise SipredError(f"One listener is needed here, but there are {len(listeners)}. Pick one with FILE#ID.")
    return listeners[0]


def _names_a_file(spec: str) -> bool:
    return bool(re.search(r"\.(csv|tsv|txt|json|xls[xm]?|ods)(#.*)?$", spec, re.IGNORECASE))


def parse_listener(spec: str) -> Listener:
    """``N3``, ``500:25,1k:35,4000:NR``, or two of these as ``LEFT/RIGHT``."""
    if spec.count("/") == 1:
        left, right = map(parse_listener, spec.split("/"))
        return Listener(left.left, right.right, left.fibres, spec)
    if ":" not in spec:
        return Listener.standard(spec)
    with concerning(f"Listener {spec!r}"):
        pairs = [pair.split(":") for pair in re.split(r"[,;]", spec) if pair.strip()]
        if any(len(pair) != 2 for pair in pairs):
            raise SipredError("write thresholds as Hz:dB with commas between, such as 500:25,1000:35,4000:60.")
        return _listener(spec, [("LR", _frequency(hz), _threshold(db_hl)) for hz, db_hl in pairs], Fibres())


def parse_fibres(spec: str) -> Fibres:
    """A profile's name, or counts by name: ``high=7,medium=0,low=0``, or by frequency ``high=500:13/4000:7``."""
    plain = spec.lower().replace(" ", "")
    if plain in FIBRE_PROFILES:
        return FIBRE_PROFILES[plain]
    pairs = [part.split("=") for part in plain.split(",")]
    if any(len(pair) != 2 or pair[0] not in FIBRE_TYPES for pair in pairs):
        raise SipredError(
            f"Fibres {spec!r}: papers order the types differently, so name them, as in high=7,medium=0,low=0, "
            f"or give a profile: {'; '.join(FIBRE_PROFILES)}."
        )
    return _fibres(pairs)


def _fibres(named_counts: Iterable[Any]) -> Fibres:
    counts: dict[str, Any] = {}
    for kind, count in named_counts:
        if isinstance(count, str) and ":" in count:
            count = {_frequency(hz): parse_number(n) for hz, _, n in (p.partition(":") for p in count.split("/"))}
        counts[kind] = parse_number(count) if isinstance(count, str) else count
    return Fibres(**counts)


def _frequency(text: str) -> float:
    plain = re.sub(r"[\s_']", "", text.lower()).removesuffix("hz")
    if plain.endswith("k"):
        return 1000 * parse_number(plain[:-1])
    return parse_number(re.sub(r"^([1-9]\d?)[.,](000|500)$", r"\1\2", plain))  # 1,000 is never one hertz.


def _threshold(value: Any) -> float | None:
    text = "" if value is None else str(value).strip().lower()
    if text in ("nr", "no response"):
        return NO_RESPONSE_DB_HL
    return None if text in BLANKS | {"nt", "dnt", "cnt"} else parse_number(text, unit=r"db\s*(hl)?")


def _listener(name: str, points: list[Point], fibres: Fibres) -> Listener:
    ears = []
    for side, word in (("L", "left"), ("R", "right")):
        tested = [(hz, db_hl) for sides, hz, db_hl in points if side in sides and db_hl is not None]
        if not tested:
            raise SipredError(f"the {word} ear has no thresholds; give both ears, or name no ear to use one for both.")
        ears.append(Audiogram.from_lists(*zip(*tested, strict=True)))
    return Listener(ears[0], ears[1], fibres, name)


def read_listeners(path: PathLike) -> dict[str, Listener]:
    """Listeners by id, from Clarity's JSON or from a table in wide or long form. ``FILE#ID`` picks one."""
    if not Path(path).exists() and "#" in str(path):
        file, _, name = str(path).rpartition("#")
        everyone = read_listeners(file)
        if name not in everyone:
            raise unknown(f"listener in {file}:", name, everyone)
        return {name: everyone[name]}
    if Path(path).suffix.lower() == ".json":
        content = read_json(path)
        with concerning(path):
            return listeners_from_json(content, Path(path).stem)
    table = read_table(path, _is_header, "frequencies (500, 1k, 2000 Hz, ...), or 'frequency' and 'threshold'")
    id_column = _column(table.columns, _ID)
    # Merged cells leave the id out of all but a listener's first row.
    names = table[id_column].mask(table[id_column] == "").ffill() if id_column else Path(path).stem
    listeners = {}
    for name, rows in table.groupby(pd.Series(names, index=table.index), sort=False, dropna=False):
        whose = f"listener {name}" if id_column else "one listener, as there is no 'id' column"
        with concerning(f"{path}, line {rows.index[0]}, {whose}"):
            if not isinstance(name, str):
                raise SipredError(f"the column {id_column!r} is empty.")
            listeners[name] = _from_rows(name, rows)
    return listeners


def _column(names: Iterable[str], pattern: re.Pattern[str]) -> str | None:
    return next((name for name in names if pattern.fullmatch(name)), None)


def _is_header(names: list[str]) -> bool:
    if _column(names, _FREQUENCY) and (_column(names, _THRESHOLD) or any(_ear_of(name) for name in names)):
        return True
    if _column(names, _ID) and _column(names, _SEVERITY):
        return True
    return sum(bool(_WIDE.fullmatch(name)) for name in names) >= 2


def _ear_of(column: str) -> str | None:
    named = re.fullmatch(rf"(?:threshold_)?({_SIDE})(?:_ear)?(?:_\(?db.*)?", column)
    return _SIDES[named[1]] if named else None


def _may_be_a_threshold(column: str, columns: Iterable[str]) -> bool:
    """``approx_500`` may be, unless another column gives 500 Hz, as one does beside ``bone_500``."""
    if not (named := _AUDIOMETRIC.fullmatch(column)):
        return column[0].isdigit()
    return _frequency(named[1]) not in [_frequency(wide[2]) for name in columns if (wide := _WIDE.fullmatch(name))]


def _from_rows(name: str, rows: pd.DataFrame) -> Listener:
    frequency, threshold, ear, severity = (_column(rows.columns, p) for p in (_FREQUENCY, _THRESHOLD, _EAR, _SEVERITY))
    points: list[Point] = []
    counts: dict[str, str] = {}
    for row in rows.to_dict("records"):
        side = row[ear].lower() if ear else ""
        if side not in _SIDES:
            raise unknown("ear", side, ("left", "right", "both"))
        for column, cell in row.items():
            if frequency and (column == threshold or _ear_of(column)):
                hz = _frequency(row[frequency] + ("k" if "khz" in frequency and row[frequency][-1:].isdigit() else ""))
                points.append((_ear_of(column) or _SIDES[side], hz, _threshold(cell)))
            elif not frequency and (wide := _WIDE.fullmatch(column)):
                points.append((_SIDES[wide[1] or wide[3] or side], _frequency(wide[2]), _threshold(cell)))
            elif not frequency and _may_be_a_threshold(column, rows.columns):
                raise SipredError(f"the column {column!r} is not a frequency such as 500, 1k or 2000 Hz.")
            elif column in (*FIBRE_TYPES, "fibres") and cell and counts.setdefault(column, cell) != cell:
                raise SipredError(f"{column} has several values; give counts by frequency as 500:13/4000:7.")
    if "fibres" in counts and len(counts) > 1:
        raise SipredError("give a profile under 'fibres' or counts under high, medium and low, not both.")
    fibres = parse_fibres(counts["fibres"]) if "fibres" in counts else _fibres(counts.items())
    if severity and not points:
        return replace(Listener.standard(rows[severity].iloc[0]), name=name, fibres=fibres)
    return _listener(name, points, fibres)


def listeners_from_json(content: Any, default_name: str = "listener") -> dict[str, Listener]:
    if isinstance(content, dict) and "audiogram_cfs" in content:
        content = [content]
    if isinstance(content, list) and all(isinstance(entry, dict) for entry in content):
        named = {str(entry.get("name", default_name)): entry for entry in content}
        content = named if len(named) == len(content) else None
    if not isinstance(content, dict) or not content:
        raise SipredError("it does not hold listeners by distinct ids, as Clarity's listeners.json does.")
    listeners = {}
    for name, entry in content.items():
        with concerning(f"listener {name}"):
            keys = ("audiogram_cfs", "audiogram_levels_l", "audiogram_levels_r")
            if not isinstance(entry, dict) or not all(isinstance(entry.get(key), list) for key in keys):
                raise SipredError(f"it needs the lists {', '.join(keys)}.")
            frequencies = [_frequency(str(hz)) for hz in entry[keys[0]]]
            left, right = (Audiogram.from_lists(frequencies, [_threshold(v) for v in entry[key]]) for key in keys[1:])
            listeners[name] = Listener(left, right, _fibres_from_json(entry.get("fibres", {})), name)
    return listeners


def _fibres_from_json(value: Any) -> Fibres:
    if isinstance(value, str):
        return parse_fibres(value)
    if not isinstance(value, dict) or not value.keys() <= set(FIBRE_TYPES):
        raise SipredError(f"fibres is {value!r}; give a profile, or counts by name: {', '.join(FIBRE_TYPES)}.")
    return _fibres(value.items())


def listener_to_json(listener: Listener) -> dict[str, Any]:
    """The entry that ``read_listeners`` reads back, in Clarity's form."""
    frequencies = sorted({*listener.left.frequencies_hz, *listener.right.frequencies_hz})
    left, right = (dict(zip(ear.frequencies_hz, ear.thresholds_db_hl, strict=True)) for ear in listener.ears)
    entry: dict[str, Any] = {
        "name": listener.name,
        "audiogram_cfs": frequencies,
        "audiogram_levels_l": [left.get(hz) for hz in frequencies],
        "audiogram_levels_r": [right.get(hz) for hz in frequencies],
    }
    if listener.fibres != Fibres():
        counts = {kind: dict(points) for kind, points in zip(FIBRE_TYPES, listener.fibres.counts, strict=True)}
        entry["fibres"] = next((name for name, fibres in FIBRE_PROFILES.items() if fibres == listener.fibres), counts)
    return entry
