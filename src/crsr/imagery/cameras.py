"""Where a drone's photograph lies, from what its camera wrote in it."""

import datetime
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from rasterio import Affine

from crsr.imagery.dates import first_date
from crsr.imagery.placement import LON_LAT, Placement, moved, utm_at

MAX_RAY_DEGREES = 70
"""From straight down. Beyond it, a small slope or error of pitch moves a corner a long way."""

_FILM_DIAGONAL_MM = math.hypot(36, 24)
_MM_IN_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
_LOWEST_FLIGHT_M = 2
_BAD_VALUE = (KeyError, IndexError, TypeError, ValueError, ZeroDivisionError)


@dataclass(frozen=True)
class Shot:
    """A photograph's EXIF and XMP. Cameras leave out, or garble, any part of them."""

    exif: dict[int, Any]
    gps: dict[int, Any]
    xmp: str

    @classmethod
    def of(cls, image: Image.Image) -> Self:
        xmp = image.info.get("xmp", b"")
        with suppress(OSError, SyntaxError, *_BAD_VALUE):
            tags = Image.Image.getexif(image)  # PNG's own method would decode the pixels first.
            text = xmp.decode(errors="replace") if isinstance(xmp, bytes) else str(xmp)
            return cls(dict(tags.get_ifd(IFD.Exif)), dict(tags.get_ifd(IFD.GPSInfo)), text)
        return cls({}, {}, "")

    @property
    def date(self) -> datetime.date | None:
        stamps = self.exif.get(Base.DateTimeOriginal), self.gps.get(GPS.GPSDateStamp)
        return first_date(" ".join(map(str, stamps)))

    def placement(self, width: int, height: int) -> Placement | None:
        """The upright picture's footprint on level ground; or the camera's point; or None."""
        if (position := self._position()) is None:
            return None
        crs, (longitude, latitude) = utm_at(*position), position
        (x, y), north = moved([position, (longitude, min(latitude + 1e-4, 90))], LON_LAT, crs)
        with suppress(*_BAD_VALUE):
            grid_north = math.degrees(math.atan2(north[0] - x, north[1] - y))
            rays = self._rays(width, height, grid_north)
            corners = rays @ [[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]]
            downward = -corners[2] / np.linalg.norm(corners, axis=0)
            up = self._number("RelativeAltitude", "AboveGroundAltitude")
            if up >= _LOWEST_FLIGHT_M and downward.min() >= math.cos(math.radians(MAX_RAY_DEGREES)):
                to_ground = np.array([[up, 0, -x], [0, up, -y], [0, 0, -1]])
                return Placement.of_matrix(to_ground @ rays, crs)
        return Placement(Affine(0, 0, x, 0, 0, y), crs)

    def _position(self) -> tuple[float, float] | None:
        with suppress(*_BAD_VALUE):
            longitude = self._degrees(GPS.GPSLongitude, GPS.GPSLongitudeRef, "W")
            latitude = self._degrees(GPS.GPSLatitude, GPS.GPSLatitudeRef, "S")
            # A receiver with no fix writes zeros.
            if abs(longitude) <= 180 and abs(latitude) <= 90 and (longitude or latitude):
                return longitude, latitude
        return None

    def _degrees(self, tag: int, side_tag: int, negative: str) -> float:
        angle = sum(float(part) / 60**n for n, part in enumerate(self.gps[tag]))
        return -angle if str(self.gps.get(side_tag)).upper().startswith(negative) else angle

    def _rays(self, width: int, height: int, grid_north: float) -> NDArray[np.float64]:
        """Takes (column, row, 1) to the direction of that pixel: east, north and up."""
        try:
            heading = self._number("GimbalYawDegree", "CameraYawDegree")
        except KeyError:
            heading = float(self.gps[GPS.GPSImgDirection])
        # A camera that records its height and no pitch is fixed in a survey aircraft's belly.
        pitch = self._number("GimbalPitchDegree", "CameraPitchDegree", default=-90)
        roll = self._number("GimbalRollDegree", "CameraRollDegree", default=0)
        yaw, pitch, roll = np.radians([heading + grid_north, pitch, roll])
        ahead = np.array([np.sin(yaw) * np.cos(pitch), np.cos(yaw) * np.cos(pitch), np.sin(pitch)])
        level = np.array([np.cos(yaw), -np.sin(yaw), 0])
        right = np.cos(roll) * level + np.sin(roll) * np.cross(ahead, level)
        focal = self._focal_pixels(width, height)
        from_pixel = np.array([[1, 0, -width / 2], [0, 1, -height / 2], [0, 0, focal]])
        return np.asarray(np.column_stack([right, np.cross(ahead, right), ahead]) @ from_pixel)

    def _focal_pixels(self, width: int, height: int) -> float:
        exif = self.exif
        if on_film := float(exif.get(Base.FocalLengthIn35mmFilm, 0)):
            # A 16:9 picture is cut from a taller sensor, whose diagonal this figure refers to.
            long, short = max(width, height), min(width, height)
            short = short if short / long > 0.6 else long * 3 // 4
            focal = on_film / _FILM_DIAGONAL_MM * math.hypot(long, short)
        else:
            per_mm = float(exif[Base.FocalPlaneXResolution])
            per_mm /= _MM_IN_UNIT[exif.get(Base.FocalPlaneResolutionUnit, 2)]
            as_shot = max(exif.get(Base.ExifImageWidth, 0), exif.get(Base.ExifImageHeight, 0))
            shrinkage = max(width, height) / as_shot if as_shot else 1
            focal = float(exif[Base.FocalLength]) * per_mm * shrinkage
        if not 0 < focal < math.inf:
            raise ValueError(focal)
        return focal

    def _number(self, *names: str, default: float | None = None) -> float:
        """An XMP property of any maker's namespace, as an attribute or as an element."""
        written = rf""":(?:{"|".join(names)})\s*(?:=\s*["']|>)\s*([-+]?[\d.]+)(?:/(\d+))?"""
        if match := re.search(written, self.xmp):
            return float(match[1]) / float(match[2] or 1)
        if default is None:
            raise KeyError(names)
        return default
