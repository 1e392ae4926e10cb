"""A scene's tiles, each above its caption: the check that no score replaces.

python -m benchmarks.contact_sheet SCENE... -o SHEET.jpg [--model M] [--most 24]
"""

import argparse
import textwrap

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from crsr import Captioner
from crsr.cli.options import add_bands_option
from crsr.imagery.scene import Scene
from crsr.imagery.tiling import TileGrid, TileSize, read_tiles

SIDE, MARGIN, TEXT = 224, 8, 54


def sheet(records, columns: int) -> Image.Image:
    width, height = SIDE + MARGIN, SIDE + TEXT + MARGIN
    size = columns * width + MARGIN, -(-len(records) // columns) * height + MARGIN
    page, font = Image.new("RGB", size, "white"), ImageFont.load_default(14)
    for index, record in enumerate(records):
        left, top = MARGIN + index % columns * width, MARGIN + index // columns * height
        page.paste(Image.fromarray(record.pixels), (left, top))
        text = textwrap.fill(f"{record.caption} ({record.confidence:.2f})", 33)
        ImageDraw.Draw(page).multiline_text((left, top + SIDE + 2), text, "black", font, spacing=2)
    return page


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="+")
    parser.add_argument("-o", "--output", required=True)
    parser.add_argument("--model")
    parser.add_argument("--tile-size", type=TileSize.parse)
    parser.add_argument("--most", type=int, default=24, help="tiles of each scene, evenly spaced")
    parser.add_argument("--columns", type=int, default=6)
    add_bands_option(parser)
    args, pictures = parser.parse_args(), []
    for path in args.scenes:
        with Scene.open(path, bands=args.bands) as scene:
            grid = TileGrid.of(scene, args.tile_size, 0)
            chosen = np.unique(np.linspace(0, len(grid) - 1, args.most).round().astype(int))
            tiles = read_tiles(scene, grid, chosen.tolist(), size=SIDE)
            pictures += [tile.picture for tile in tiles if tile.picture]
    sheet(Captioner.load(args.model).caption(pictures), args.columns).save(args.output, quality=82)


if __name__ == "__main__":
    main()
