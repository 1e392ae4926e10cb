"""From a source to its raster."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray
from rasterio.enums import ColorInterp, Resampling
from rasterio.vrt import WarpedVRT

from crsr.errors import InputError
from crsr.imagery import gdal, services, untrusted
from crsr.imagery.bands import CHOOSE_BANDS
from crsr.imagery.cameras import Shot
from crsr.imagery.composites import BandStack, Mosaic
from crsr.imagery.dataset_raster import DatasetRaster
from crsr.imagery.photos import open_header, read_photo_file
from crsr.imagery.placement import LON_LAT, moved, utm_at
from crsr.imagery.raster import Raster
from crsr.imagery.sources import Part, Source
from crsr.imagery.urls import is_local_file, is_service, without_credentials

_FEWEST_CONTROL_POINTS = 3


def array_raster(array: NDArray[Any], name: str, bands: Sequence[int] | None) -> Raster:
    return DatasetRaster(
        lambda cleanup, _: gdal.open_array(array, name, cleanup), Part(""), name, bands
    )


def upload_raster(data: bytes, name: str, bands: Sequence[int] | None) -> Raster:
    return DatasetRaster(
        lambda cleanup, _: untrusted.open_upload(data, name, cleanup), Part(""), name, bands
    )


@dataclass(frozen=True)
class Opener:
    """The arguments are those of `Scene.open`."""

    bands: Sequence[int] | None
    trusted: bool
    placed: bool

    def open(self, source: Source) -> Raster:
        opener = replace(self, bands=self.bands or source.bands)
        try:
            if source.kind == "bands":
                raster = opener._stack(source)
            elif source.kind == "mosaic":
                raster = Mosaic(source.parts, opener._part)
            else:
                raster = opener._part(source.parts[0])
        except InputError as error:
            raise source.blame(error) from None
        raster.date = source.date or raster.date
        return raster

    def _stack(self, source: Source) -> Raster:
        parts = {part.band: part for part in source.parts}
        listed = ", ".join(str(number) for number in sorted(filter(None, parts)))
        if self.bands is None:
            cause = f"it has one file for each of bands {listed}, and does not say which are red"
            raise InputError(source.name, f"{cause}, green and blue. {CHOOSE_BANDS}")
        if len(self.bands) not in (1, 3) or not parts.keys() >= set(self.bands):
            asked = ",".join(map(str, self.bands))
            raise InputError(source.name, f"it has files for bands {listed}, and needs {asked}")
        with ExitStack() as cleanup:
            rasters, grey = [], replace(self, bands=(1,))
            for number in self.bands:
                rasters.append(grey._part(parts[number]))
                cleanup.callback(rasters[-1].close)
            stack = BandStack(source.name, rasters, self.bands)
            cleanup.pop_all()
        return stack

    def _part(self, part: Part) -> Raster:
        location, name = part.location, without_credentials(part.location)
        raster: Raster
        is_local = is_local_file(location)
        if is_local and (photo := read_photo_file(location)) is not None:
            raster = array_raster(photo, name, self.bands)
        else:
            raster = DatasetRaster(
                lambda cleanup, afresh: self._connect(location, name, cleanup, afresh),
                part,
                name,
                self.bands,
            )
        is_unplaced = raster.placement.transform.is_identity
        if is_local and is_unplaced and (header := open_header(location)) is not None:
            shot = Shot.of(header)
            raster.date = shot.date or raster.date
            if self.placed and (placement := shot.placement(raster.width, raster.height)):
                raster.placement, raster.layout, raster.is_photograph = placement, None, True
        return raster

    def _connect(self, location: str, name: str, cleanup: ExitStack, afresh: bool) -> gdal.Dataset:
        if not self.trusted:
            dataset = untrusted.open_file(location, name)
        elif is_service(location):
            dataset = services.open_service(location, name)
        else:
            dataset = gdal.open_dataset(location, name, afresh=afresh)
        cleanup.callback(dataset.close)
        if self.placed and dataset.transform.is_identity:
            with gdal.gdal_errors(name, "its control points or RPCs give it no place", location):
                if (warped := _warped(dataset)) is not None:
                    cleanup.callback(warped.close)
                    return warped
        return dataset


def _warped(dataset: gdal.Dataset) -> gdal.Dataset | None:
    """A north-up view in UTM, of a raster that only control points or RPCs place."""
    points, crs = dataset.gcps
    options: dict[str, Any] = {}
    if len(points) >= _FEWEST_CONTROL_POINTS and crs:
        utm = utm_at(*moved((points[0].x, points[0].y), crs.to_wkt(), LON_LAT))
    elif rpcs := dataset.rpcs:
        # With no terrain model, the ground is taken to lie at the scene's mean height.
        utm, options = utm_at(rpcs.long_off, rpcs.lat_off), {"RPC_HEIGHT": rpcs.height_off}
    else:
        return None
    is_indexed = ColorInterp.palette in dataset.colorinterp
    return WarpedVRT(
        dataset,
        crs=utm,
        resampling=Resampling.nearest if is_indexed else Resampling.bilinear,
        add_alpha=dataset.nodata is None and ColorInterp.alpha not in dataset.colorinterp,
        **options,
    )
