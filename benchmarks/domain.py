"""How often `in_domain` is true, by kind and source, on what benchmarks.domain_images gathered.

python -m benchmarks.domain FOLDER/report
"""

import argparse
from collections import defaultdict
from pathlib import Path

from crsr import Captioner


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    captioner, flags = Captioner.load(), defaultdict(list)
    paths = sorted(parser.parse_args().folder.glob("*/*/*.png"))
    for path, record in zip(paths, captioner.caption(paths), strict=True):
        side, kind = path.parts[-3:-1]
        flags[side, "all"].append(record.in_domain)
        group = path.stem.rpartition("-")[0] if side == "inside" else kind
        flags[side, group].append(record.in_domain)
    for (side, group), values in flags.items():
        print(f"{side:10} {group:28} {sum(values):4} of {len(values):4} in domain")


if __name__ == "__main__":
    main()
