"""Format durations for readers."""

_UNITS = (  # the name, its length in days, and the count from which it is used
    ("year", 365.25, 2),
    ("week", 7, 3),
    ("day", 1, 1),
    ("hour", 1 / 24, 1),
    ("minute", 1 / 1440, 1),
    ("second", 1 / 86_400, 0),
)


def format_duration(*day_counts: float) -> str:
    """Return "7 days" or, for the ends of a range, "3.5 to 12 weeks"."""
    name, length = next(
        (name, length)
        for name, length, min_count in _UNITS
        if max(day_counts) >= length * min_count
    )
    counts = (day_count / length for day_count in day_counts)
    text = " to ".join(f"{count:,.0f}" if count >= 10 else f"{count:.2g}" for count in counts)
    return f"{text} {name}{'s' * (text != '1')}"
