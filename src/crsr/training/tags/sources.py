"""Getting the public images that `tiles/sources.csv` lists, each at its commit."""

import logging
import subprocess
import tempfile
from pathlib import Path

from crsr.errors import CrsrError
from crsr.training.tags.collection import Collection, read_rows

log = logging.getLogger(__name__)


def fetch_sources(collection: Collection, host: str = "https://github.com") -> None:
    """Give `collection.images` a folder for each source that it lacks. It needs `git`."""
    collection.images.mkdir(parents=True, exist_ok=True)
    for row in read_rows(collection.folder / "sources.csv"):
        if (target := collection.images / row["source"]).exists():
            continue
        log.info("Fetching %s from %s", row["source"], row["repository"])
        with tempfile.TemporaryDirectory(prefix=".fetching-", dir=collection.images) as work:
            _git(work, "init", "clone")
            clone = Path(work, "clone")
            _git(clone, "fetch", "--depth=1", f"{host}/{row['repository']}", row["commit"])
            _git(clone, "checkout", row["commit"], "--", row["folder"])
            (clone / ".git").rename(Path(work, "history"))
            (clone / row["folder"]).rename(target)


def _git(folder: str | Path, command: str, *arguments: str) -> None:
    result = subprocess.run(
        ["git", command, "--quiet", *arguments], cwd=folder, capture_output=True, text=True
    )
    if result.returncode:
        raise CrsrError(f"git {command} failed: {result.stderr.strip()}")
