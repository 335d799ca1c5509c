"""Dates as spreadsheets save them, and labels that are evidently in time order."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

_MONTHS = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
_CLOCK = re.compile(r"[ t](\d{1,2}):(\d\d)(?::\d\d(?:\.\d+)?)? ?([ap]m)?(?: ?z| ?utc|[+-]\d\d:?\d\d)?$")
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)|(\d{4})()(\d\d)(\d\d)|(\d{4})(-)(\d\d)()")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)")
_MONTH_NAMED = re.compile(r"(?:(\d\d?)[-/. ]+)?([a-z]{3,9})[-/. ]+(?:(\d\d?),? )?(\d{4}|\d\d)")
_YEARS = range(1900, 2100)
_CENTURY_PIVOT = 69  # POSIX: two-digit years from here up are of the last century

# Words for a stage of a study, by their order. A numbered time falls at `_NUMBERED`.
_STAGES = {
    "screening": 0,
    **dict.fromkeys(["pre", "before", "prior"], 1),
    **dict.fromkeys(["baseline", "bl", "start", "initial", "begin", "beginning", "first", "birth"], 2),
    "early": 3,
    **dict.fromkeys(["during", "mid", "middle", "peri", "intra", "second"], 4),
    **dict.fromkeys(["late", "third"], 6),
    **dict.fromkeys(["end", "endpoint", "endline", "final", "last"], 7),
    **dict.fromkeys(["post", "after"], 8),
    **dict.fromkeys(["washout", "recovery", "followup", "fu"], 9),
}
_NUMBERED = 5
_DAYS_IN = {
    **dict.fromkeys(["min", "minute"], 1 / 1440),
    **dict.fromkeys(["h", "hr", "hour", "hpi"], 1 / 24),
    **dict.fromkeys(["d", "day", "dpi"], 1.0),
    **dict.fromkeys(["w", "wk", "week", "wpi"], 7.0),
    **dict.fromkeys(["m", "mo", "mth", "month"], 30.4),
    **dict.fromkeys(["y", "yr", "year"], 365.25),
    **dict.fromkeys(["t", "tp", "time", "timepoint", "v", "visit"], 1.0),
}
_JOINED_STAGE = re.compile(r"(pre|post)(op\w*|treat\w*|tx|fmt|abx|natal|partum|wean\w*|surg\w*|interv\w*|test|dose)")


def date_readings(cells: Sequence[str]) -> list[list[datetime]]:
    """Return each way to read all the cells as dates: none, one, or two if day and month can't be told apart."""
    readings: list[list[datetime]] = []
    for day_first in (True, False):
        dates = []
        for cell in cells:
            if (date := _date(cell.strip().casefold(), day_first)) is None:
                break
            dates.append(date)
        if len(dates) == len(cells) > 0 and dates not in readings:
            readings.append(dates)
    return readings


def is_date(cell: str) -> bool:
    return bool(date_readings([cell]))


def time_order(labels: Sequence[str]) -> list[str] | None:
    """Return the labels in time order, if all are dates, months, stages such as `pre`, or times such as `day 10`."""
    ways: Sequence[Sequence[datetime | int | tuple[int, float] | None]] = date_readings(labels)
    if not ways:
        months = [_month(label.strip().casefold()) for label in labels]
        ways = [months if all(months) else [_stage(label) for label in labels]]
    if any(None in keys or len(set(keys)) < len(keys) for keys in ways):
        return None
    first, *others = ([label for _, label in sorted(zip(keys, labels, strict=True))] for keys in ways)
    return None if others and others[0] != first else first


def with_times_in_order(labels: Sequence[str]) -> list[str]:
    """Put the labels that are times in order. A mock or a control among them keeps its place."""
    spelt = {label: label for label in labels} | _around_an_event(labels)
    times = [label for label in labels if time_order([spelt[label]])]
    order = time_order([spelt[label] for label in times])
    ordered = iter(sorted(times, key=lambda label: order.index(spelt[label])) if order else times)
    return [next(ordered) if label in times else label for label in labels]


def _around_an_event(labels: Sequence[str]) -> dict[str, str]:
    """Spell out `prediet`, `diet` and `postdiet` as stages. Alone, `pregnant` or `posterior` is none."""
    bare = {re.sub(r"[\W_]", "", label).casefold(): label for label in labels}
    events = [text[3:] for text in bare if text.startswith("pre") and f"post{text[3:]}" in bare]
    stages = {"pre": "pre", "": "during", "post": "post"}
    return {
        bare[prefix + event]: f"{stage} {event}"
        for event in events
        for prefix, stage in stages.items()
        if prefix + event in bare
    }


def is_time_unit(word: str) -> bool:
    return word.removesuffix("s") in _DAYS_IN


def _date(text: str, day_first: bool) -> datetime | None:
    clock = timedelta()
    if time := _CLOCK.search(text):
        hour = int(time[1]) % 12 + 12 * (time[3] == "pm") if time[3] else int(time[1])
        text, clock = text[: time.start()], timedelta(hours=hour, minutes=int(time[2]))
    if parts := _YEAR_FIRST.fullmatch(text):
        year, _, month, day = (part for part in parts.groups() if part is not None)
    elif parts := _YEAR_LAST.fullmatch(text):
        if parts[2] == "." and len(parts[4]) == 2 and len(parts[1] + parts[3]) < 4:  # a code such as 1.2.10
            return None
        # Where dates have stops, the day comes first.
        day, month, year = parts.group(1, 3, 4) if day_first or parts[2] == "." else parts.group(3, 1, 4)
    elif parts := _MONTH_NAMED.fullmatch(text):
        day, month, year = parts[1] or parts[3], str(_month(parts[2])), parts[4]
        if not day and len(year) == 2:  # "May 12" may be a day or a year
            return None
    else:
        return None
    full_year = int(year) if len(year) == 4 else int(year) + (1900 if int(year) >= _CENTURY_PIVOT else 2000)
    try:
        return datetime(full_year, int(month), int(day or 1)) + clock if full_year in _YEARS else None
    except ValueError:
        return None


def _month(word: str) -> int:
    return next((at for at, month in enumerate(_MONTHS, 1) if len(word) > 2 and month.startswith(word)), 0)


def _stage(label: str) -> tuple[int, float] | None:
    text = re.sub(r"follow[\W_]*up", "followup", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).casefold())
    words = re.findall(r"[^\W\d_]+", _JOINED_STAGE.sub(r"\1 \2", text))
    stage = next((_STAGES[word] for word in words if word in _STAGES), None)
    number = re.search(r"((?:^|(?<=[ _.]))-)?\d+(\.\d+)?", text)
    days = next((_DAYS_IN[word.removesuffix("s")] for word in words if is_time_unit(word)), None)
    if stage is None:
        if words in (["treatment"], ["intervention"], ["on", "treatment"]) and not number:
            return _STAGES["during"], 0
        return (_NUMBERED, float(number[0]) * (days or 1)) if number and len(words) == bool(days) else None
    amount = float(number[0]) * (days or 1) if number else 0
    # 7 days before precedes 1 day before, but week1_pre precedes week2_pre.
    return stage, -amount if days and stage == _STAGES["before"] and text[0].isdigit() else amount
