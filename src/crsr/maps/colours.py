"""The colour of each label and cover, the same in QGIS, Google Earth, the page and the report.

Hue follows the customs of land-cover maps: green for plants, yellow for crops, blue for water,
red for buildings, purple for industry and grey for transport.
"""

import zlib

UNKNOWN = "#9e9e9e"
"""For a tile with no label."""
ACCENT = "#ffb300"
"""For features that are all of one kind. It stands out from nearly any ground."""

LABELS = {
    # Plants
    "forest": "#14692e",
    "trees": "#3fa34d",
    "grass": "#a6d96a",
    "scrub": "#9a9b4f",
    "wetland": "#3aa99a",
    "park": "#66e08a",
    "golf_course": "#7ed321",
    "cemetery": "#6b9080",
    # Farms
    "cropland": "#f2d21f",
    "circular_fields": "#ffe873",
    "terraces": "#c9a400",
    "orchard": "#b5c400",
    "greenhouses": "#d4f0c0",
    # Bare ground and weather
    "bare_ground": "#c19a6b",
    "desert": "#edc988",
    "beach": "#fff0b8",
    "mountains": "#7d5a3c",
    "quarry": "#a1663a",
    "snow": "#e0f7ff",
    "cloud": "#ffffff",
    # Water
    "water": "#2b83e0",
    "river": "#3db7f5",
    "lake": "#1f63c6",
    "sea": "#123f94",
    "waves": "#9bd7f7",
    "island": "#5fd1b9",
    "flood": "#00e5ff",
    "dam": "#47698a",
    "swimming_pool": "#6ff0f0",
    "harbor": "#5560d6",
    "pier": "#8791e6",
    "boats": "#b0b7ff",
    # Buildings
    "buildings": "#e5392e",
    "houses": "#ff7f5c",
    "mobile_homes": "#ffb199",
    "apartments": "#c2183a",
    "large_buildings": "#96101c",
    "church": "#d1607a",
    "town": "#f0566a",
    "plaza": "#f7c6c0",
    "construction": "#e07000",
    # Industry
    "industrial": "#8e3bb8",
    "power_station": "#5b1a85",
    "water_treatment": "#7e6bd9",
    "containers": "#b05fd6",
    "solar_panels": "#38248f",
    "wind_turbines": "#d9c2f0",
    "storage_tanks": "#c68ae6",
    # Transport
    "road": "#5c6670",
    "highway": "#30363d",
    "interchange": "#414d63",
    "intersection": "#76828f",
    "crosswalk": "#d5dae0",
    "roundabout": "#8b97ab",
    "bridge": "#4f7482",
    "footpath": "#d6c7b8",
    "dirt_track": "#9c8468",
    "parking_lot": "#b3bfcc",
    "cars": "#7fa3b5",
    "railway": "#47302e",
    "trains": "#755450",
    "runway": "#a398b8",
    "airport": "#81739e",
    "airplanes": "#cfc6e0",
    # Sport
    "sports_field": "#f25cc1",
    "tennis_court": "#ff8ad8",
    "basketball_court": "#ff4f9a",
    "baseball_field": "#ffb3e2",
    "running_track": "#d62e94",
    "stadium": "#a3157a",
}
_SPARE = ("#4e79a7", "#f28e2b", "#e15759", "#76b7b2", "#59a14f", "#edc948", "#b07aa1", "#ff9da7")


def colour_of(name: str | None) -> str:
    """A label's or a cover's colour, as `#rrggbb`. An unknown name gets a steady one."""
    if not name or name == "other":
        return UNKNOWN
    key = name.lower().replace(" ", "_")
    return LABELS.get(key) or _SPARE[zlib.crc32(key.encode()) % len(_SPARE)]
