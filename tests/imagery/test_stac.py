import datetime
import json
import logging

import numpy as np
import pytest
import shapely

from crsr.errors import CrsrError, InputError, UsageError
from crsr.imagery import stac
from crsr.imagery.finding import find_images
from crsr.imagery.reading import read_image
from crsr.imagery.scene import Scene
from crsr.imagery.sources import NeedsTrust
from crsr.maps.mapping import map_scenes
from tests.fakes import FakeCaptioner
from tests.imagery.rasters import column, mapped, reopened, texture, write_raster

GROUND = texture(96, 96)
HERE, AOI = shapely.box(15, 36.144, 15.001, 36.145), "14.9,36.1,15.1,36.2"
DAYS = {"a": "2020-05-01", "b": "2021-06-02", "c": "2022-07-03"}


def item(name, assets, day="2020-05-01", place=HERE, **properties):
    return {
        "type": "Feature",
        "stac_version": "1.0.0",
        "id": name,
        "geometry": shapely.geometry.mapping(place),
        "bbox": place.bounds,
        "properties": {"datetime": f"{day}T10:00:00Z", **properties},
        "links": [],
        "assets": assets,
    }


def three_dates(folder, prefix=""):
    for seed, name in enumerate(DAYS):
        write_raster(folder / f"{name}.tif", texture(seed=seed))
    return [
        item(name, {"visual": {"href": f"{prefix}{name}.tif"}}, day, **{"eo:cloud_cover": 20 * n})
        for n, (name, day) in enumerate(DAYS.items())
    ]


def save(path, document):
    path.write_text(json.dumps(document))
    return path


def write_catalogue(folder):
    items = three_dates(folder)
    items.append(item("far", {"visual": {"href": "gone.tif"}}, place=shapely.box(0, 0, 1, 1)))
    for entry in items:
        save(folder / f"{entry['id']}.json", entry)
    common = {"type": "Catalog", "stac_version": "1.0.0", "id": "x", "description": "x"}
    links = [{"rel": "item", "href": f"./{entry['id']}.json"} for entry in items]
    save(folder / "child.json", common | {"links": [*links, {"rel": "child", "href": "root.json"}]})
    return save(folder / "root.json", common | {"links": [{"rel": "child", "href": "child.json"}]})


def days_of(layer):
    return [str(day) for day in column(layer, "date")]


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({}, "abc"),
        ({"dates": "2021/.."}, "bc"),
        ({"max_cloud": 25}, "ab"),
        ({"dates": "2021-06"}, "b"),
    ],
)
def test_each_item_of_a_catalogue_is_a_scene_with_its_date(tmp_path, options, names):
    layer = mapped(write_catalogue(tmp_path), tmp_path / "t.gpkg", aoi=AOI, **options)
    assert column(layer, "source") == [f"{name}.json" for name in names]
    assert days_of(layer) == [DAYS[name] for name in names]
    assert len(reopened(layer)) == len(names)


def test_a_list_of_items_in_one_file(tmp_path):
    listed = save(
        tmp_path / "found.geojson", {"type": "FeatureCollection", "features": three_dates(tmp_path)}
    )
    layer = mapped(listed, tmp_path / "t.gpkg")
    assert column(layer, "source") == [f"found.geojson#item={name}" for name in DAYS]
    assert [str(scene.date) for scene in reopened(layer)] == list(DAYS.values())
    np.testing.assert_array_equal(
        read_image(list(find_images([listed]))[1]).pixels, texture(seed=1)
    )
    with pytest.raises(UsageError, match="is the input"):
        mapped(listed, listed)


@pytest.mark.parametrize("version", ["1.0.0", "1.1.0"])
def test_colour_assets_are_read_with_their_scale_and_offset(tmp_path, version):
    assets = {"thumbnail": {"href": "t.png", "roles": ["thumbnail"]}}
    for n, colour in enumerate(["red", "green", "blue"]):
        write_raster(tmp_path / f"{n}.tif", GROUND[..., n] * np.uint16(10 * (n + 1)) + 1000)
        scale, offset = 0.1 / (n + 1), -100 / (n + 1)
        old = {
            "eo:bands": [{"common_name": colour}],
            "raster:bands": [{"scale": scale, "offset": offset}],
        }
        new = {
            "bands": [{"eo:common_name": colour}],
            "raster:scale": scale,
            "raster:offset": offset,
        }
        assets[f"asset{n}"] = {"href": f"{n}.tif"} | (old if version == "1.0.0" else new)
    path = save(tmp_path / "a.json", item("a", assets) | {"stac_version": version})
    np.testing.assert_array_equal(read_image(path).pixels, GROUND)


def test_the_bands_of_one_asset_are_found_by_name(tmp_path):
    write_raster(
        tmp_path / "a.tif", np.dstack([GROUND[..., ::-1], GROUND[..., 0]]) * np.uint16(257)
    )
    bands = [{"common_name": name} for name in ("blue", "green", "red", "nir")]
    path = save(tmp_path / "a.json", item("a", {"data": {"href": "a.tif", "eo:bands": bands}}))
    np.testing.assert_array_equal(read_image(path).pixels, GROUND)


def test_in_a_folder_an_item_stands_for_its_assets(tmp_path):
    assets = {key: {"href": f"{key}.tif"} for key in ("analytic", "visual")}
    for key in (*assets, "other"):
        write_raster(tmp_path / f"{key}.tif", GROUND)
    save(tmp_path / "item.json", item("a", assets))
    assert list(find_images([tmp_path])) == [str(tmp_path / n) for n in ("item.json", "other.tif")]


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (item("a", {"vv": {"href": "vv.tif"}, "vh": {"href": "vh.tif"}}), "its assets: vv, vh"),
        (item("a", {"visual": {"href": "gone.tif"}}), "gone.tif: no such file"),
        ({"name": "a package"}, "not a STAC item"),
        ([1, 2], "not a STAC item"),
        ({"type": "FeatureCollection", "features": [{"type": "Feature"}]}, "not a STAC item"),
        ({"type": "FeatureCollection", "features": []}, "no item"),
    ],
)
def test_a_fault_is_named(tmp_path, document, cause):
    [found] = find_images([save(tmp_path / "a.json", document)])
    with pytest.raises(InputError, match=cause):
        read_image(found)


def test_one_lost_item_does_not_cost_the_catalogue(tmp_path):
    root = write_catalogue(tmp_path)
    (tmp_path / "a.json").write_text("{")
    summary = map_scenes(root, tmp_path / "t.gpkg", aoi=AOI, captioner=FakeCaptioner())
    assert (summary.scenes, [failure.source for failure in summary.failures]) == (
        2,
        [str(tmp_path / "a.json")],
    )


def test_a_strangers_item_opens_nothing_on_the_network(online, tmp_path):
    path = save(tmp_path / "a.json", item("a", {"visual": {"href": online.url("a.tif")}}))
    with pytest.raises(NeedsTrust):
        Scene.open(path, trusted=False)
    assert online.requests() == []


def test_a_static_catalogue_online_passes_its_token_on(online, tmp_path):
    write_catalogue(online.folder)
    layer = mapped(online.url("root.json"), tmp_path / "t.gpkg", aoi=AOI)
    assert column(layer, "source") == [f"http://{online.host}/{name}.json" for name in DAYS]


def test_a_token_goes_to_no_other_host(online):
    other = f"http://{online.host.replace('127.0.0.1', 'localhost')}/a.tif"
    save(online.folder / "x.json", item("a", {"visual": {"href": other}}))
    [source] = stac.find_items(online.url("x.json"), stac.Wanted(), trusted=True)
    assert source.parts[0].location == other


@pytest.mark.parametrize(
    ("path", "faults"),
    [
        ("api", {}),
        ("api/search", {"only_get": True}),
        ("api/collections/s2", {"fail": 503, "times": 2}),
    ],
)
def test_an_api_is_searched_page_by_page(online, tmp_path, caplog, path, faults):
    save(online.folder / "items.json", three_dates(online.folder, "/"))
    (online.folder / "searches.log").write_text("")
    online.misbehave(**faults)
    with caplog.at_level(logging.DEBUG):
        layer = mapped(
            online.url(path), tmp_path / "t.geojson", aoi=AOI, dates="2021/2022", max_cloud=50
        )
    assert days_of(layer) == [DAYS["b"], DAYS["c"]]
    assert column(layer, "source") == [f"http://{online.host}/api/items/{name}" for name in "bc"]
    searches = map(json.loads, (online.folder / "searches.log").read_text().splitlines())
    asked = next(search for search in searches if "intersects" in search)
    assert asked["datetime"] == "2021-01-01T00:00:00Z/2022-12-31T23:59:59Z"
    assert asked.get("collections") == (["s2"] if "s2" in path else None)
    assert "secret" not in caplog.text + (tmp_path / "t.geojson").read_text()
    with Scene.open(f"{column(layer, 'source')[0]}?token=secret") as scene:
        assert scene.date == datetime.date(2021, 6, 2)


def test_a_search_needs_an_area_and_a_limit(online, tmp_path, caplog, monkeypatch):
    save(online.folder / "items.json", three_dates(online.folder, "/"))
    with pytest.raises(CrsrError):
        mapped(online.url("api"), tmp_path / "t.gpkg")
    assert "`crsr map --aoi` searches it" in caplog.text
    monkeypatch.setattr(stac, "MAX_FOUND_ITEMS", 2)
    with pytest.raises(UsageError, match="more than 2 items"):
        mapped(online.url("api"), tmp_path / "t.gpkg", aoi=AOI)
