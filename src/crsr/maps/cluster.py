"""Joining a Ray cluster, or starting a private one on this machine.

Ray is imported on use, since it reads one of the settings below as it is imported.
"""

import ipaddress
import logging
import os
import site
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crsr.errors import CrsrError, UsageError, needs_extra
from crsr.maps.captioning import ChunkCaptioner
from crsr.maps.workers import Loader, Workers

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner

# Despite its name, this holds on Linux too. Without it Ray listens on every interface, and runs
# code for whoever connects.
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_HOME = "USERPROFILE" if os.name == "nt" else "HOME"


@contextmanager
def connect(
    address: str | None, load: Loader, options: Mapping[str, Any], kind: type[ChunkCaptioner]
) -> Iterator[Workers]:
    """Use the cluster that the caller has joined, the one at `address`, or a new local one."""
    with _environment({} if address else _LOOPBACK_ONLY), needs_extra("ray", "--ray"):
        import ray
        from ray.exceptions import RayError, RayTaskError

        from crsr.maps.ray_workers import RayWorkers

    with ExitStack() as cleanup:
        if not ray.is_initialized():
            cleanup.enter_context(_joined(address) if address else local_cluster())
            if not address:
                load = partial(_load_at_home, Path.home(), load)
        try:
            yield RayWorkers(load, options, kind)
        except RayError as error:
            cause = error.cause if isinstance(error, RayTaskError) else error
            if isinstance(cause, CrsrError):
                raise cause from None
            raise CrsrError(f"the Ray job failed; the same command resumes it. {error}") from error


@contextmanager
def local_cluster(**options: Any) -> Iterator[None]:
    """Run Ray on loopback alone, where it contacts nobody. `options` go to `ray.init`."""
    with _environment(_LOOPBACK_ONLY):
        import ray

    address = ray.util.get_node_ip_address()  # type: ignore[no-untyped-call]
    if not ipaddress.ip_address(address).is_loopback:
        [name] = _LOOPBACK_ONLY
        raise UsageError(
            "Ray was imported before crsr could keep it off the network. "
            f"Set {name}=0 before importing it, or call ray.init yourself"
        )
    with tempfile.TemporaryDirectory(prefix="crsr-ray-") as home, ExitStack() as cleanup:
        # Even with statistics off, Ray asks the cloud metadata addresses where it is running,
        # unless its home folder has a cluster's description. So it gets a home that has one.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        with _environment({**_LOOPBACK_ONLY, _HOME: home, "PYTHONUSERBASE": site.getuserbase()}):
            cleanup.enter_context(_joined("local", include_dashboard=False, **options))
        yield


@contextmanager
def _joined(address: str, **options: Any) -> Iterator[None]:
    import ray

    with _environment({"RAY_USAGE_STATS_ENABLED": "0"}), ExitStack() as cleanup:
        cleanup.callback(ray.shutdown)
        try:
            ray.init(address, logging_level=logging.WARNING, log_to_driver=False, **options)
        except Exception as error:  # Ray raises a bare one when a node is slow to start.
            hint = "" if address == "local" else " (run this on one of the cluster's nodes)"
            raise CrsrError(f"cannot reach Ray at {address}{hint}: {error}") from error
        yield


def _load_at_home(home: Path, load: Loader, **options: Any) -> "Captioner":
    """A local worker needs the user's home after all, for the caches and GDAL's settings."""
    os.environ[_HOME] = str(home)
    return load(**options)


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)
