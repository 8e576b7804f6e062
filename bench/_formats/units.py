"""Numbers with units, such as 998 CC, 2h 50m and USD 40, and the factors between units."""

from __future__ import annotations

import re
from typing import NamedTuple

_SECONDS = {
    "ms msec": 1e-3,
    "s sec secs second seconds": 1,
    "m min mins minute minutes": 60,
    "h hr hrs hour hours": 3600,
    "d day days": 86400,
    "w wk wks week weeks": 7 * 86400,
    "mo mos month months": 365.25 / 12 * 86400,
    "y yr yrs year years": 365.25 * 86400,
}
_METRES = {
    "mm": 1e-3,
    "cm": 1e-2,
    "m meter meters metre metres": 1,
    "km kms": 1e3,
    'in inch inches "': 0.0254,
    "ft foot feet '": 0.3048,
    "yd yard yards": 0.9144,
    "mi mile miles": 1609.344,
}
_GRAMS = {
    "µg μg mcg": 1e-6,
    "mg": 1e-3,
    "g gm gram grams": 1,
    "kg kgs kilo kilos": 1e3,
    "t tonne tonnes": 1e6,
    "oz ounce ounces": 28.349523125,
    "lb lbs pound pounds": 453.59237,
}
_LITRES = {
    "ml cc ccm cm3 cm³": 1e-3,
    "cl": 1e-2,
    "dl": 0.1,
    "l ltr liter liters litre litres": 1,
    "m3 m³": 1e3,
}
_SQUARE_METRES = {
    "m2 m² sqm": 1,
    "ft2 ft² sqft": 0.09290304,
    "acre acres": 4046.8564224,
    "ha": 1e4,
    "km2 km²": 1e6,
}
_WATTS = {"mW": 1e-3, "w": 1, "kw": 1e3, "MW": 1e6, "gw": 1e9, "ps": 735.49875, "hp bhp": 745.69987158227}
_WATT_HOURS = {"mWh": 1e-3, "wh": 1, "kwh": 1e3, "MWh": 1e6, "gwh": 1e9}
# Only their case tells milli from mega.
_CASED = ("mW", "MW", "mWh", "MWh")
_BYTES = {"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "kib": 2**10, "mib": 2**20, "gib": 2**30, "tib": 2**40}
_HERTZ = {"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9}
_KM_PER_HOUR = {"km/h kmh kph kmph": 1, "m/s": 3.6, "mph": 1.609344, "kn knots": 1.852}
# A bare number has the factor 1 among these.
_MULTIPLES = {"k thousand": 1e3, "lakh lakhs": 1e5, "m mn million": 1e6, "cr crore": 1e7, "b bn billion": 1e9}


def _by_unit(factors: dict[str, float]) -> dict[str, float]:
    return {unit: float(factor) for units, factor in factors.items() for unit in units.split()}


# Each maps units, in lower case, to their sizes. Several have an `m`, and its company tells which it is.
DIMENSIONS = [
    *map(_by_unit, (_SECONDS, _METRES, _GRAMS, _LITRES, _SQUARE_METRES, _WATTS, _WATT_HOURS)),
    *map(_by_unit, (_BYTES, _HERTZ, _KM_PER_HOUR)),
    _by_unit(_MULTIPLES) | {"": 1.0},
]

_NUMBER = r"\d+(?:[.,]\d+| \d{3}(?!\d))*|[.,]\d+"
_UNIT = r"""(?:[^\W\d_]|[°'"])(?:[^\W\d_]|[°/²³]|[. ](?=[^\W\d_])|(?<=m)[23]$|(?<=ft)2$)*\.?"""
_TERM = re.compile(rf"({_NUMBER}) ?({_UNIT})")
_QUANTITY = re.compile(rf"([-+]?)((?:(?:{_NUMBER}) ?(?:{_UNIT}),? ?){{1,4}})")
_CURRENCY_FIRST = re.compile(
    rf"(USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|Rs\.?|R\$) ?([-+]?(?:{_NUMBER}))"
)
_BARE = re.compile(rf"[-+]?(?:{_NUMBER})")
_ISO_DURATION = re.compile(r"P(\d+D)?T((?:[\d.]+[HMS]){1,3})")
# A stopwatch's 51:17 or 26:20:05, and pandas' 1 days 09:48:23.
_COLON_DURATION = re.compile(r"(?:(\d+) days?,? )?(?:(\d+):(?=\d\d:))?(\d+):([0-5]\d(?:\.\d+)?)")
_MAX_LENGTH = 40


class Term(NamedTuple):
    number: str
    # In lower case, without spaces and points. Empty for a bare number.
    unit: str


def terms_of(text: str) -> list[Term] | None:
    """Take a quantity apart: 2h 50m has two terms, and 12 has one without a unit.

    None if it is no quantity.
    """
    if len(text) > _MAX_LENGTH:
        return None
    if _BARE.fullmatch(text):
        return [Term(text, "")]
    if found := _CURRENCY_FIRST.fullmatch(text):
        return [Term(found[2], normal_unit(found[1]))]
    if found := _COLON_DURATION.fullmatch(text):
        parts = zip(found.groups(), ("d", "h", "min", "s"), strict=True)
        return [Term(number, unit) for number, unit in parts if number]
    if found := _ISO_DURATION.fullmatch(text):
        text = (found[1] or "") + found[2]
    if not (found := _QUANTITY.fullmatch(text)):
        return None
    return [Term(found[1] + number, normal_unit(unit)) for number, unit in _TERM.findall(found[2])]


def normal_unit(text: str) -> str:
    unit = re.sub(r"[. ]", "", text)
    return unit if unit in _CASED else unit.lower()
