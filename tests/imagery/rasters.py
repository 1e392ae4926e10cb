"""Small generated rasters."""

import warnings

import numpy as np
import rasterio
from PIL import Image
from rasterio.enums import ColorInterp
from rasterio.transform import Affine

from crsr.imagery.scene import Scene
from crsr.maps.layer import Layer
from crsr.maps.mapping import map_scenes
from crsr.web.sources import Sources
from tests.fakes import FakeCaptioner


def texture(height=96, width=96, seed=0):
    """Blotchy ground with fine grain, [height, width, 3], never near black or white."""
    random = np.random.default_rng(seed)
    blotches = random.integers(70, 190, (height // 16 + 2, width // 16 + 2, 3), dtype=np.uint8)
    smooth = np.asarray(Image.fromarray(blotches).resize((width, height), Image.BILINEAR))
    return smooth + random.integers(0, 12, (height, width, 3), dtype=np.uint8)


def utm(metres=0.5):
    return Affine(metres, 0, 500_000, 0, -metres, 4_000_000)


def write_raster(path, pixels, *, tags=None, descriptions=None, mask=None, **profile):
    """Write [height, width] or [height, width, bands]; by default at 0.5 m in UTM."""
    bands = np.atleast_3d(pixels).transpose(2, 0, 1)
    count, height, width = bands.shape
    profile = {"driver": "GTiff", "crs": "EPSG:32633", "transform": utm()} | profile
    shape = {"count": count, "height": height, "width": width, "dtype": bands.dtype}
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.open(path, "w", **shape, **profile) as f,
    ):
        if tags:
            f.colorinterp = [ColorInterp[tag] for tag in tags]
        if descriptions:
            f.descriptions = descriptions
        f.write(bands)
        if mask is not None:
            f.write_mask(mask)
    return path


def write_sparse(path, side, **profile):
    """A huge scene that takes no room, since none of its blocks is written."""
    layout = {"tiled": True, "blockxsize": 512, "blockysize": 512, "sparse_ok": True}
    profile = {"crs": "EPSG:32633", "transform": utm()} | layout | profile
    rasterio.open(path, "w", "GTiff", side, side, 3, dtype="uint8", **profile).close()
    return path


def difference(a, b):
    return np.abs(a.astype(float) - b).mean()


def read_whole(source, **options):
    with Scene.open(source, **options) as scene:
        return scene.read(scene.window, (scene.height, scene.width))


def shifted(columns, rows, metres=0.5):
    """The transform of a file that starts so many pixels from `utm`'s corner."""
    return Affine(metres, 0, 500_000 + columns * metres, 0, -metres, 4_000_000 - rows * metres)


def mapped(scenes, output, **options):
    """The layer that the stand-in model makes, which must have met no failure."""
    summary = map_scenes(scenes, output, captioner=FakeCaptioner(), overwrite=True, **options)
    assert summary.failures == []
    return Layer.open(output)


def column(layer, name):
    return layer.tiles[name].to_pylist()


def reopened(layer, *, trusted=False):
    """The scenes that the page would show under a layer."""
    sources = Sources(layer, trusted=trusted)
    placed = [sources.open(number) for number in range(len(sources.names))]
    assert sources.problems == {}
    return [scene.scene for scene in placed]
