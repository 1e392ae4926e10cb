"""The earlier imagery of a layer of changes, ready to be drawn under the same tiles."""

from crsr.change.layers import earlier_date
from crsr.maps.layer import Layer
from crsr.web.drawing import Painter
from crsr.web.plane import Plane
from crsr.web.sources import Sources
from crsr.web.stack import Stack


class Earlier:
    """Its scenes are a layer's claims like any others, and get the same checks."""

    def __init__(self, layer: Layer, *, trusted: bool) -> None:
        layer = earlier_date(layer)
        self.sources = Sources(layer, trusted=trusted)
        self.plane = Plane(layer, self.sources)
        self.stack = Stack(layer, self.sources, self.plane)
        self.painter = Painter(layer, self.sources, self.plane)
