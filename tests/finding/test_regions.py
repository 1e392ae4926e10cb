from datetime import date

import numpy as np
import pytest
import shapely
from pyproj import CRS
from shapely import affinity

from crsr.finding.find import find
from crsr.maps.geometry import reproject
from tests.finding.layers import NORTH, UTM, WEST, make_layer, reshaped, scene, true_hectares

HECTARE = true_hectares(shapely.box(WEST, NORTH - 100, WEST + 100, NORTH))


@pytest.fixture
def layer_of(tmp_path):
    return lambda tiles, name="t.parquet", **options: make_layer(tmp_path / name, tiles, **options)


def moved_to(crs, source=UTM):
    return lambda shape: reproject(np.array([shape]), CRS(source), CRS(crs))[0]


def in_tiles(found):
    return [round(region.area_ha / HECTARE, 2) for region in found.regions]


def test_tiles_that_touch_are_one_region_and_the_largest_comes_first(layer_of):
    found = find(layer_of(scene("B.BBB", ".BB.B", "..BBB", "B....")), "boats")
    assert in_tiles(found) == [10, 1]
    assert found.area_ha == pytest.approx(11 * HECTARE, rel=1e-5)
    shape = found.regions[0].polygon
    assert shape.is_valid and shape.area == pytest.approx(100_000)
    assert sorted(len(part.interiors) for part in shape.geoms) == [0, 1]
    assert found.regions.rows()[1].tolist() == [15]
    assert "area of the tiles" in str(found)


@pytest.mark.parametrize("seed", range(6))
def test_regions_are_the_union_of_the_tiles_however_they_overlap(layer_of, seed):
    random = np.random.default_rng(seed)
    tiles = []
    for number, stride in enumerate([None, 75, 30][: 1 + seed % 3]):
        rows = ["".join(random.choice(list("B... "), 12)) for _ in range(9)]
        west = WEST + 437.3 * number
        tiles += scene(
            *rows, source=f"{number}.tif", west=west, north=NORTH - 41 * number, stride=stride
        )
    tiles = reshaped(tiles, lambda shape: affinity.rotate(shape, 20 * (seed // 3), (WEST, NORTH)))
    found = find(layer_of(tiles), "boats")
    union = shapely.union_all([t["shape"] for t in tiles if t["letter"] == "B"], grid_size=1e-4)
    polygons = [region.polygon for region in found.regions]
    assert shapely.is_valid(polygons).all()
    assert shapely.union_all(polygons).symmetric_difference(union).area < 1e-3 * union.area
    assert found.area_ha == pytest.approx(true_hectares(union), rel=1e-3)
    assert sorted(set(np.concatenate(found.regions.rows()))) == found.rows.tolist()


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:32634", "EPSG:2263", "EPSG:4807"])
def test_hectares_are_the_same_in_any_coordinate_system(layer_of, crs):
    tiles = scene(*["BBB." * 10] * 3, "B" * 40, side=1000)
    union = shapely.union_all([tile["shape"] for tile in tiles if tile["letter"] == "B"])
    found = find(layer_of(reshaped(tiles, moved_to(crs)), crs=crs), "boats")
    assert len(found.regions) == 1 and not found.regions[0].polygon.interiors
    assert found.area_ha == pytest.approx(true_hectares(union), rel=1e-3)


def test_two_dates_of_the_same_ground_count_once(layer_of):
    before = scene("WW.", source="2019.tif", date=date(2019, 1, 1))
    after = scene("WW.", source="2024.tif", date=date(2024, 1, 1), west=WEST + 50)
    assert in_tiles(find(layer_of(before + after), "water")) == [2.5]


def test_a_region_runs_on_into_the_next_scene(layer_of):
    tiles = scene("B.B") + scene("B..B", source="b.tif", west=WEST + 300.01)
    found = find(layer_of(tiles), "boats")
    assert in_tiles(found) == [2, 1, 1]
    assert found.regions[0].polygon.geom_type == "Polygon"
    assert found.regions.rows()[0].tolist() == [2, 3]


def test_a_cover_is_outlined_inside_its_tiles(layer_of):
    found = find(layer_of(scene("W<.", "W<.")), "ponds")
    assert found.outlined and "tiles" not in str(found)
    assert found.area_ha == pytest.approx(2 * (1 + 3 / 7) * HECTARE, rel=1e-4)
    assert found.regions[0].bounds == pytest.approx((WEST, NORTH - 200, WEST + 1000 / 7, NORTH))


@pytest.mark.parametrize(
    ("name", "change"),
    [("t.shp", None), ("t.fgb", None), ("t.gpkg", shapely.reverse), ("t.gpkg", shapely.normalize)],
)
def test_the_outline_stays_put_when_rings_are_rewritten(layer_of, name, change):
    layer = layer_of(reshaped(scene("'.", ".."), change or (lambda shape: shape)), name)
    corner = (WEST, NORTH - 200 / 7, WEST + 300 / 7, NORTH)
    assert find(layer, "water").regions[0].bounds == pytest.approx(corner, abs=0.01)


@pytest.mark.parametrize("name", ["t.gpkg", "t.shp"])
def test_the_outline_turns_with_a_rotated_scene(layer_of, name):
    def turned(shape):
        return affinity.rotate(shape, 130, (WEST, NORTH))

    (region,) = find(layer_of(reshaped(scene("'.", ".."), turned), name), "water").regions
    corner = turned(shapely.box(WEST, NORTH - 200 / 7, WEST + 300 / 7, NORTH))
    assert region.polygon.symmetric_difference(corner).area < 0.05 * corner.area


def test_a_slanted_photo_keeps_its_tiles_shapes(layer_of):
    def slanted(shape):
        return shapely.transform(shape, lambda xy: (WEST, NORTH) + xy / (1 + xy[:, 1:] / 2000))

    tiles = reshaped(scene("BB.", "BBB", west=0, north=0), slanted)
    union = shapely.union_all([tile["shape"] for tile in tiles if tile["letter"] == "B"])
    (region,) = find(layer_of(tiles), "boats").regions
    assert region.polygon.symmetric_difference(union).area < 1e-3 * union.area


def test_a_region_crosses_the_antimeridian(layer_of):
    tiles = scene("WWW", "WWW", west=833_850, north=1000)
    union = shapely.union_all([tile["shape"] for tile in tiles])
    layer = layer_of(reshaped(tiles, moved_to("EPSG:4326", "EPSG:32660")), crs="EPSG:4326")
    (region,) = find(layer, "water").regions
    assert len(region.polygon.geoms) == 2
    assert region.area_ha == pytest.approx(true_hectares(union, "EPSG:32660"), rel=1e-3)


def test_pictures_with_no_georeference_stay_apart_and_have_no_hectares(layer_of):
    tiles = scene("'.", west=0, north=0) + scene("'.", west=0, north=0, source="b.png")
    found = find(
        layer_of(reshaped(tiles, lambda s: affinity.scale(s, 1, -1, origin=(0, 0))), crs=None),
        "water",
    )
    assert [region.area_ha for region in found.regions] == [None, None]
    assert found.regions[0].bounds == pytest.approx((0, 0, 300 / 7, 200 / 7), abs=0.01)
    assert found.area_ha is None and "unknown" in str(found)


def test_tiles_that_are_points_or_were_clipped_are_still_found(layer_of):
    points = find(layer_of(scene("B.B"), "t.csv"), "boats")
    assert [(r.polygon.geom_type, r.area_ha) for r in points.regions] == [("Point", None)] * 2
    hole = shapely.Point(WEST, NORTH).buffer(50)
    clipped = find(layer_of(reshaped(scene("BB."), lambda shape: shape - hole)), "boats")
    assert in_tiles(clipped) == [1.8]
