"""Write trips.csv and new-trips.csv: made-up deliveries with dates, text, units and codes."""

from pathlib import Path

import numpy as np
import pandas as pd

ROWS, NEW_ROWS = 1500, 4
# What a customer may write, and the minutes that it adds.
NOTES = {
    "leave it at the front desk": -3,
    "put it in the parcel box by the gate": -4,
    "ring the bell twice": 0,
    "please do not bend it": 0,
    "the dog is friendly": 0,
    "call when you are close": 1,
    "fifth floor and the lift is broken": 11,
    "there is no parking in our street": 7,
    "needs a signature from the manager": 5,
}
MINUTES_PER_KM = {"bike": 3.6, "scooter": 2.6, "van": 2.2}

random = np.random.default_rng(0)
count = ROWS + NEW_ROWS
day = random.integers(0, 182, count)
hour = random.uniform(7, 21, count)
pickup = pd.Timestamp("2026-01-05") + pd.to_timedelta(day * 24 + hour, unit="h")
km = random.gamma(3, 1.3, count).round(1) + 0.2
kg = random.gamma(2, 2.5, count).round(1)
vehicle = random.choice(list(MINUTES_PER_KM), count)
store = random.integers(0, 20, count)
notes = [random.choice(list(NOTES), 2, replace=False) for _ in range(count)]

rush = np.exp(-((hour - 8.5) ** 2)) + np.exp(-((hour - 17.5) ** 2))
traffic = 1 + 0.9 * rush * (pickup.day_of_week < 5) * (vehicle != "bike")
minutes = (
    14
    + km * np.array([MINUTES_PER_KM[each] for each in vehicle]) * traffic
    + random.normal(0, 3, 20)[store]
    + np.array([sum(NOTES[each] for each in pair) for pair in notes])
    + 0.2 * kg
    + day / 45
) * random.lognormal(0, 0.08, count)

trips = pd.DataFrame(
    {
        "pickup": pickup.strftime("%Y-%m-%d %H:%M"),
        "store": 101 + store,
        "vehicle": vehicle,
        "distance": [f"{each * 1000:.0f} m" if each < 1 else f"{each:.1f} km" for each in km],
        "weight_kg": np.where(random.random(count) < 0.08, np.nan, kg),
        "note": [f"Flat {random.integers(1, 90)}, {first}. Also, {second}." for first, second in notes],
        "minutes": minutes.round(1),
    }
).sort_values("pickup")
trips.insert(0, "trip_id", [f"T{number:04}" for number in range(1, count + 1)])

folder = Path(__file__).parent
trips.head(ROWS).to_csv(folder / "trips.csv", index=False)
trips.tail(NEW_ROWS).drop(columns="minutes").to_csv(folder / "new-trips.csv", index=False)
