"""How fast `crsr serve` captions, its memory, and its map as a layer grows. Prints JSON.

    python -m benchmarks.serve_speed [--model MODEL] [--seconds 10] [--tiles 10000 100000]
        [--only captions|uploads|layers]

It starts its own servers on loopback; the clients and the browser share the machine with them.
The images and layers are synthetic. The map is measured in headless Chromium, found on the PATH.
Memory is read from /proc, so that part needs Linux.
"""

import argparse
import io
import json
import math
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pyarrow as pa
import rasterio
import shapely
from PIL import ExifTags, Image
from playwright.sync_api import Page, sync_playwright
from pyproj import CRS

from benchmarks.search_speed import metadata_of
from crsr import Captioner
from crsr.imagery.photos import MAX_PIXELS
from crsr.maps.embeddings import Embeddings, with_arrays
from crsr.maps.schema import arrow_schema, tile_columns
from crsr.maps.writing import write_layer
from crsr.text.naming import TAGS

SERVE = [sys.executable, "-m", "crsr", "serve", "--port", "0"]
UTM, WEST, NORTH = CRS.from_epsg(32633), 500_000, 5_000_000
TILE_METRES, TILE_PIXELS = 150, 16
RANDOM = np.random.default_rng(0)

RECORD_FRAMES = """() => {
    window.stamps = [];
    requestAnimationFrame(function tick(now) { stamps.push(now); requestAnimationFrame(tick); });
}"""


@contextmanager
def server(*arguments: str) -> Iterator[tuple[str, int]]:
    """Yields its address and its process id."""
    with subprocess.Popen([*SERVE, *arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            if not address:
                sys.exit("the server did not start")
            httpx.get(f"{address}health", timeout=600, trust_env=False).raise_for_status()
            yield address, process.pid
        finally:
            process.terminate()


def texture(side: int) -> Image.Image:
    coarse = RANDOM.integers(40, 200, (side // 8, side // 8, 3), np.uint8)
    return Image.fromarray(coarse).resize((side, side), Image.Resampling.BILINEAR)


def percentiles(milliseconds: list[float]) -> dict[str, float]:
    median, high = np.percentile(milliseconds, [50, 95]).round(1).tolist()
    return {"median_ms": median, "p95_ms": high}


def measure_captions(address: str, clients: int, seconds: float) -> dict[str, float]:
    texture(256).save(jpeg := io.BytesIO(), "JPEG", quality=90)

    def send_until(deadline: float) -> list[float]:
        latencies = []
        while not latencies or time.perf_counter() < deadline:
            start = time.perf_counter()
            http.post("api/caption", files={"image": jpeg.getvalue()}).raise_for_status()
            latencies.append(1000 * (time.perf_counter() - start))
        return latencies

    with httpx.Client(base_url=address, timeout=120, trust_env=False) as http:
        send_until(time.perf_counter() + 1)
        start = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            each = list(pool.map(send_until, [start + seconds] * clients))
        elapsed = time.perf_counter() - start
    latencies = [latency for client in each for latency in client]
    rate = round(len(latencies) / elapsed, 1)
    return {"clients": clients, "requests_a_second": rate} | percentiles(latencies)


def large_uploads() -> Iterator[tuple[str, bytes]]:
    """Files of each kind that decode to as much as the server accepts."""
    side = math.isqrt(MAX_PIXELS)
    picture = texture(256).resize((side, side), Image.Resampling.NEAREST)
    picture.putalpha(200)
    sideways = Image.Exif()
    sideways[ExifTags.Base.Orientation] = 6
    kinds = {
        "progressive JPEG": ("RGB", "JPEG", {"progressive": True, "subsampling": 0}),
        "PNG with alpha, turned": ("RGBA", "PNG", {"exif": sideways, "compress_level": 1}),
        "WebP with alpha": ("RGBA", "WEBP", {"method": 0}),
    }
    for name, (mode, format, options) in kinds.items():
        sized = picture.crop((0, 0, 5000, 5000)) if format == "WEBP" else picture
        sized.convert(mode).save(encoded := io.BytesIO(), format, **options)
        yield name, encoded.getvalue()
    with rasterio.MemoryFile() as file:
        layout = {"dtype": "uint16", "compress": "deflate", "zlevel": 1, "blockysize": side // 4}
        with file.open("GTiff", side, side, 4, photometric="RGB", **layout) as tiff:
            tiff.write(np.asarray(picture.convert("RGBA"), np.uint16).transpose(2, 0, 1))
        yield "16-bit TIFF in four strips", file.read()


def measure_uploads(captioner: Captioner, options: list[str]) -> dict[str, int]:
    """The peak megabytes so far of one server, as eight large files of each kind arrive at once."""

    def peak() -> int:
        status = Path(f"/proc/{pid}/status").read_text()
        return round(int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6)

    def send(content: bytes) -> None:
        http.post("api/caption", files={"image": content}).raise_for_status()

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(8) as pool:
        layer = write_synthetic_layer(Path(folder), 100, captioner)
        with (
            server(str(layer), *options) as (address, pid),
            httpx.Client(base_url=address, timeout=1200, trust_env=False) as http,
        ):
            http.get("api/search?q=a").raise_for_status()  # This loads the text tower too.
            peaks = {"before": peak()}
            for name, content in large_uploads():
                list(pool.map(send, [content] * 8))
                peaks[name] = peak()
    return peaks


def write_synthetic_layer(folder: Path, tiles: int, captioner: Captioner) -> Path:
    across = math.ceil(math.sqrt(tiles))
    side, pixel = across * TILE_PIXELS, TILE_METRES / TILE_PIXELS
    place = {"crs": UTM, "transform": rasterio.Affine(pixel, 0, WEST, 0, -pixel, NORTH)}
    with rasterio.open(
        folder / "scene.tif", "w", "GTiff", side, side, 3, dtype="uint8", tiled=True, **place
    ) as scene:
        scene.write(np.asarray(texture(side)).transpose(2, 0, 1))
        scene.build_overviews([2, 4, 8, 16])

    row, column = np.divmod(np.arange(tiles), across)
    west, north = WEST + column * TILE_METRES, NORTH - row * TILE_METRES
    polygons = shapely.box(west, north - TILE_METRES, west + TILE_METRES, north)
    shared = {"caption": "a field", "confidence": 0.5, "concepts": "field", "in_domain": True}
    shared |= {"source": "scene.tif", "valid_fraction": 1.0, "resolution_m": pixel}
    records = [
        shared | {"tile_id": f"{number:016x}", "geometry": polygon}
        for number, polygon in enumerate(shapely.to_wkb(polygons))
    ]
    vectors = RANDOM.standard_normal((tiles, captioner.embed_text(["a"]).shape[1]), np.float32)
    table = Embeddings.quantise(vectors).appended_to(
        pa.Table.from_pylist(records, arrow_schema(tile_columns(captioner.columns)))
    )
    levels = np.zeros((tiles, len(TAGS)), np.uint8)
    levels[:, TAGS.index("houses")] = 250 * (RANDOM.random(tiles) < 0.05)
    metadata = metadata_of(captioner) | {"arrays": {"tags": {"names": list(TAGS)}}}
    write_layer(folder / "a.gpkg", with_arrays(table, {"tags": levels}), UTM, metadata)
    return folder / "a.gpkg"


def measure_page(page: Page, address: str) -> dict[str, object]:
    def milliseconds_since(start: float) -> int:
        return round(1000 * (time.perf_counter() - start))

    page.set_default_timeout(300_000)
    start = time.perf_counter()
    page.goto(address)
    page.wait_for_selector(".leaflet-tile-loaded")
    page.wait_for_selector(
        ".leaflet-tile:not(.leaflet-tile-loaded)", state="detached", strict=False
    )
    load_ms = milliseconds_since(start)
    sizes = page.evaluate("performance.getEntriesByType('resource').map((r) => r.transferSize)")

    page.wait_for_selector("#summary:not(:empty)")
    page.fill("[name=q]", "houses")
    start = time.perf_counter()
    page.keyboard.press("Enter")
    page.wait_for_selector(".pin")
    query_ms, marks_ms = milliseconds_since(start), []
    for number in range(10):
        start = time.perf_counter()
        page.click(f"#to-judge .{('yes', 'no')[number % 2]} >> nth=0")
        page.wait_for_selector(f".mark >> nth={number}", state="attached")
        marks_ms.append(milliseconds_since(start))

    page.evaluate(RECORD_FRAMES)
    for _ in range(5):
        page.mouse.move(900, 400)
        page.mouse.wheel(0, -120)
        page.wait_for_timeout(400)
        page.mouse.down()
        page.mouse.move(600, 300, steps=20)
        page.mouse.up()
    frames = percentiles(np.diff(page.evaluate("stamps")).tolist())
    return {
        "load_ms": load_ms,
        "load_kb": sum(sizes) // 1000,
        "query_ms": query_ms,
        "from_a_mark_to_its_result": percentiles(marks_ms),
        "frames_while_panning_and_zooming": frames,
    }


def measure_layer(tiles: int, captioner: Captioner, options: list[str]) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        layer = write_synthetic_layer(Path(folder), tiles, captioner)
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        )
        start = time.perf_counter()
        with server(str(layer), *options) as (address, _):
            started = {"tiles": tiles, "server_start_s": round(time.perf_counter() - start, 1)}
            return started | measure_page(browser.new_page(), address)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model")
    parser.add_argument("--seconds", type=float, default=10, help="for each number of clients")
    parser.add_argument("--tiles", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument("--only", choices=["captions", "uploads", "layers"])
    args = parser.parse_args()
    options = ["--model", args.model] if args.model else []
    captioner = Captioner.load(args.model)
    result = {
        "machine": {"platform": platform.platform(), "cores": os.cpu_count()},
        "model": captioner.name,
    }
    if args.only in (None, "captions"):
        with server(*options) as (address, _):
            result["captions"] = [measure_captions(address, n, args.seconds) for n in (1, 10)]
    if args.only in (None, "uploads"):
        result["peak_mb_with_eight_large_uploads"] = measure_uploads(captioner, options)
    if args.only in (None, "layers"):
        result["layers"] = [measure_layer(tiles, captioner, options) for tiles in args.tiles]
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
