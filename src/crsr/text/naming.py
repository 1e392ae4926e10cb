"""The words for each tag of `tiles/guide.md`, and the tags that a sentence names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

# Each tag's own word, then its plain synonyms. Nouns are singular: `plural` adds the rest.
_WORDS = {
    "trees": "tree, treetop, grove",
    "forest": "forest, woods, woodland, forested, wooded, jungle, rainforest",
    "grass": "grass, grassy, grassland, lawn, meadow, pasture, grass field, grassy field, "
    "field of grass, fields of grass",
    "cropland": "cropland, farmland, farm land, farm field, farm, crop, crop field, paddy, "
    "paddy field, rice field, agricultural, agricultural field, arable, cultivated field, "
    "ploughed field, plowed field, harvested field, planted field, wheat field, cornfield",
    "circular_fields": "circular field, round field, circular farmland, centre pivot, "
    "center pivot, centre pivot field, center pivot field",
    "terraces": "terrace, terraced field, terraced farmland, rice terrace",
    "orchard": "orchard, vineyard, plantation",
    "scrub": "scrub, scrubland, shrubland, chaparral",
    "bare_ground": "bare ground, bare land, bareland, bare soil, bare earth, barren land, soil, "
    "dirt, gravel",
    "desert": "desert, dune, sand dune",
    "beach": "beach, sandy shore, sand beach",
    "mountains": "mountain, mountainous, hill, hillside, mountain ridge",
    "quarry": "quarry, mine, open pit",
    "wetland": "wetland, marsh, marshland, swamp, mudflat, bog",
    "snow": "snow, snowy, snowfield, ice, sea ice, glacier, iceberg",
    "cloud": "cloud",
    "water": "water, waterway",
    "river": "river, stream, canal, creek, riverbank",
    "lake": "lake, pond, reservoir, lagoon",
    "sea": "sea, ocean, bay, seawater, sea water",
    "waves": "wave, surf",
    "island": "island, islet",
    "flood": "flood, flooded, flooding, floodwater, flood water",
    "dam": "dam, weir",
    "buildings": "building, roof, rooftop, shed, barn",
    "houses": "house, home, villa, cottage, bungalow, village, farmhouse, farm house, "
    "terraced house, terraced home",
    "mobile_homes": "mobile home, mobile home park, trailer park, caravan park",
    "apartments": "apartment, apartment building, apartment block, block of flats, "
    "blocks of flats, tower block, high rise, high rise building, skyscraper",
    "large_buildings": "large building, office, office building, school, school building, "
    "shop, mall, shopping centre, shopping center, hall, commercial building, commercial area, "
    "terminal building, business park",
    "church": "church, cathedral, church building",
    "town": "town",
    "industrial": "industrial area, industrial, industrial building, industrial park, factory, "
    "factory building, warehouse",
    "power_station": "power station, power plant, cooling tower",
    "water_treatment": "water treatment plant, water treatment, wastewater, treatment plant, "
    "sewage, waterworks, water works",
    "containers": "container, shipping container",
    "construction": "construction site, construction, building site",
    "greenhouses": "greenhouse, glasshouse, polytunnel",
    "solar_panels": "solar panel, solar farm, solar array, solar park, photovoltaic",
    "wind_turbines": "wind turbine, turbine, wind farm, windmill",
    "storage_tanks": "storage tank, tank, water tank, tank farm, silo",
    "swimming_pool": "swimming pool",
    "park": "park, parkland",
    "plaza": "plaza, public square, town square, city square, paved square",
    "cemetery": "cemetery, graveyard",
    "footpath": "footpath, walkway, promenade",
    "road": "road, street, roadway, roadside, avenue, boulevard",
    "dirt_track": "dirt track, dirt road, dirt path, unpaved road, gravel road, farm track",
    "highway": "highway, freeway, motorway, expressway",
    "interchange": "interchange, cloverleaf",
    "intersection": "intersection, junction, crossroad, road junction, road intersection",
    "crosswalk": "crosswalk, pedestrian crossing, zebra crossing",
    "roundabout": "roundabout, traffic circle",
    "bridge": "bridge, overpass, flyover, viaduct, footbridge",
    "parking_lot": "parking lot, car park, carpark, parking area, parking space, parking bay",
    "cars": "car, vehicle, lorry, truck, bus, van, cars park, vehicles park",
    "railway": "railway, railroad, rail, railway track, railroad track, rail track, "
    "train track, railway station, train station",
    "trains": "train, carriage, wagon, railcar, train car, rail car",
    "runway": "runway, taxiway, apron, airstrip, tarmac, parking apron",
    "airplanes": "airplane, aeroplane, plane, aircraft, jet, airliner, planes park, airplanes park",
    "airport": "airport, airfield",
    "harbor": "harbor, harbour, port, marina, dock, quay, wharf, wharves",
    "pier": "pier, jetty, pontoon",
    "boats": "boat, ship, vessel, yacht, barge, ferry, sailboat, container ship",
    "tennis_court": "tennis court, tennis",
    "basketball_court": "basketball court, basketball field, basketball",
    "baseball_field": "baseball field, baseball diamond, baseball, softball field, ballpark",
    "sports_field": "sports field, sport field, playing field, pitch, football field, "
    "football pitch, soccer field, soccer pitch, athletic field",
    "running_track": "running track, athletics track, athletic track, track and field, track field",
    "stadium": "stadium, arena",
    "golf_course": "golf course, golf, golf field, fairway",
}

# Words that could mean any of several tags, the usual one first.
_AMBIGUOUS = {
    "field": "cropland grass sports_field baseball_field",
    "ball field": "sports_field baseball_field",
    "playground": "sports_field running_track basketball_court",
    "court": "tennis_court basketball_court",
    "track": "dirt_track railway running_track",
    "path, trail": "footpath dirt_track",
    "pool": "swimming_pool lake",
    "sand": "bare_ground desert beach",
    "bush, shrub": "scrub trees",
    "residential, residential area, residential building, suburb, housing": "houses apartments",
    "city, urban area": "town buildings",
    "terminal": "large_buildings airport",
}

# Phrases that hold a tag's word and do not mean it.
_NOTHING = (
    "boarding bridge, jet bridge, traffic island, roof terrace, sand trap, sand bunker, water tower"
)

_IMPLIES = {
    "trees": "forest",
    "cropland": "circular_fields terraces",
    "water": "river lake sea waves flood",
    "buildings": "houses apartments large_buildings church town",
    "houses": "mobile_homes",
    "industrial": "power_station",
    "road": "highway intersection crosswalk roundabout",
    "highway": "interchange",
    "railway": "trains",
    "airport": "runway",
}

#: Each tag's own word, then its synonyms, in the singular.
WORDS = {tag: tuple(words.split(", ")) for tag, words in _WORDS.items()}
#: Every tag, in the guide's order.
TAGS = tuple(WORDS)
#: For each tag, the wider tags that follow from it directly: a river is water.
IMPLIES = {
    tag: tuple(wider for wider, kinds in _IMPLIES.items() if tag in kinds.split()) for tag in TAGS
}


def plural(phrase: str) -> str:
    """The regular plural of a phrase that ends in its noun."""
    if phrase.endswith(("s", "sh", "ch", "x")):
        return f"{phrase}es"
    if phrase.endswith("y") and phrase[-2] not in "aeiou":
        return f"{phrase[:-1]}ies"
    return f"{phrase}s"


def _phrases() -> dict[tuple[str, ...], tuple[str, ...]]:
    rows = [(words, tag) for tag, words in _WORDS.items()] + [*_AMBIGUOUS.items(), (_NOTHING, "")]
    return {
        tuple(form.split()): tuple(tags.split())
        for words, tags in rows
        for phrase in words.split(", ")
        for form in (phrase, plural(phrase))
    }


#: The words of every phrase, singular and plural, and the tags that it could mean (perhaps none).
PHRASES = _phrases()
_LONGEST = max(map(len, PHRASES))
_DENIALS = (("no",), ("without",), ("without", "any"))


@dataclass(frozen=True)
class Mention:
    """A thing that the words `[start:end]` of a sentence name.

    `readings` are the tags that those words could mean, the usual one first. Most have one.
    """

    readings: tuple[str, ...]
    start: int
    end: int

    @property
    def tag(self) -> str:
        """The usual reading."""
        return self.readings[0]


def named_tags(words: Sequence[str]) -> list[Mention]:
    """The things that a sentence names, in order, each by its longest phrase.

    A thing that is denied ("no cars") is not named. Implied tags are not added.

    Args:
        words: The sentence in lower case, as `split_words` gives it.
    """
    # "tree-lined" names trees, so parts are matched, and spans are given in whole words.
    owners = [index for index, word in enumerate(words) for _ in word.split("-")]
    parts = tuple(part for word in words for part in word.split("-"))
    mentions = []
    start = 0
    while start < len(parts):
        ends = range(min(start + _LONGEST, len(parts)), start, -1)
        end = next((end for end in ends if parts[start:end] in PHRASES), start + 1)
        readings = PHRASES.get(parts[start:end])
        denied = any(parts[:start][-len(denial) :] == denial for denial in _DENIALS)
        if readings and not denied:
            mentions.append(Mention(readings, owners[start], owners[end - 1] + 1))
        start = end
    return mentions


def with_implied(tags: Iterable[str]) -> frozenset[str]:
    """`tags`, and all that follow from them. A tag that is not in the guide implies nothing."""
    given = frozenset(tags)
    return given.union(*(with_implied(IMPLIES.get(tag, ())) for tag in given))
