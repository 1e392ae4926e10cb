"""Running the application on a port."""

import ipaddress
import logging
import os
import socket
from collections.abc import Iterable
from typing import TYPE_CHECKING

from crsr.errors import CrsrError, UsageError, needs_extra
from crsr.web.app import create_app

with needs_extra("serve", "crsr serve"):
    import uvicorn

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner
    from crsr.maps.layer import Layer

log = logging.getLogger(__name__)


def serve(
    layer: "Layer | str | os.PathLike[str] | None" = None,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    captioner: "Captioner | None" = None,
    allow_hosts: Iterable[str] = (),
    trust_sources: bool = False,
    basemap: str | None = None,
) -> None:
    """Print the page's address and serve it until interrupted. Port 0 is any free port.

    The other arguments are those of `create_app`.
    """
    with listen(host, port) as listener:
        app = create_app(
            layer,
            captioner=captioner,
            allow_hosts=[host, *allow_hosts],
            trust_sources=trust_sources,
            basemap=basemap,
        )
        if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
            log.warning("anyone who can reach this machine can use the server: it has no login")
        print(address_of(listener), flush=True)
        log.info("serving; press Ctrl+C to stop")
        config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=5)
        uvicorn.Server(config).run([listener])


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65_535:
        raise UsageError(f"a port is a number from 0 to 65535, not {port}")
    if not host:  # An unset shell variable would otherwise open every interface.
        raise UsageError("the host is empty; give an address, such as 127.0.0.1")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise CrsrError(
            f"cannot listen on {host}, port {port}: {error.strerror}; see --host and --port"
        ) from error
    # Connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = "localhost" if ipaddress.ip_address(host).is_unspecified else host
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
