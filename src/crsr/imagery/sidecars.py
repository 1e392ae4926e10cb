"""The small files beside a raster, and which of them change how it is read."""

import os
from pathlib import Path
from xml.etree import ElementTree

# A GIS writes these into an `.aux.xml` whenever it shows a raster. They change nothing.
_REMARKS = {"Histograms", "Metadata", "GDALRasterAttributeTable"}


def find_sidecar(path: Path, *endings: str) -> Path | None:
    """The file with the same stem and one of these endings, in lower or upper case."""
    names = (path.stem + spelling for ending in endings for spelling in (ending, ending.upper()))
    return next((file for file in map(path.with_name, names) if os.access(file, os.F_OK)), None)


def has_placing_sidecar(path: Path) -> bool:
    """Whether a world file or the like says where the image is."""
    suffix = path.suffix.lower()
    world_files = f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w", ".wld", ".tab"
    if find_sidecar(path, *world_files, ".rpb", "_rpc.txt"):
        return True
    return any(fact.startswith(("<GeoTransform", "<GCPList")) for fact in aux_facts(path))


def has_masking_sidecar(path: Path) -> bool:
    """Whether a file beside the image says more of its bands, such as which pixels are nodata."""
    return os.access(f"{path}.msk", os.F_OK) or bool(aux_facts(path))


def aux_facts(path: Path) -> list[str]:
    """What the image's `.aux.xml` says, apart from statistics and other remarks."""
    try:
        root = ElementTree.parse(f"{path}.aux.xml").getroot()
    except (OSError, ValueError, LookupError, ElementTree.ParseError):  # GDAL passes over it too
        return []
    facts = []
    for element in root:
        is_band = element.tag == "PAMRasterBand"
        for fact in element if is_band else [element]:
            if fact.tag not in _REMARKS:
                text = ElementTree.tostring(fact, "unicode")
                facts.append(
                    element.get("band", "") + ElementTree.canonicalize(text, strip_text=True)
                )
    return sorted(facts)
