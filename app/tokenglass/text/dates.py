"""`strftime` in English, whatever the locale. Qt takes on the user's, and a prompt must not change with it."""

import re
from datetime import datetime

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
)
_COMPOUNDS = {"c": "%a %b %e %H:%M:%S %Y", "x": "%m/%d/%y", "X": "%H:%M:%S", "r": "%I:%M:%S %p"}
_DIRECTIVE = re.compile(r"%([-_0^#]?)[EO]?(.)", re.DOTALL)


def english_strftime(moment: datetime, form: str) -> str:
    day, month, half = _DAYS[moment.weekday()], _MONTHS[moment.month - 1], "AM" if moment.hour < 12 else "PM"
    words = {"A": day, "a": day[:3], "B": month, "b": month[:3], "h": month[:3], "p": half, "P": half.lower()}

    def spell(directive: re.Match[str]) -> str:
        flag, letter = directive.groups()
        if letter in _COMPOUNDS:
            return english_strftime(moment, _COMPOUNDS[letter])
        if letter in words:
            return words[letter].upper() if flag == "^" else words[letter]
        return f"%{flag}{letter}"

    return moment.strftime(_DIRECTIVE.sub(spell, form))
