"""The two graphs of a caption network."""

import torch
from torch import Tensor

from crsr.networks.captioner import CaptionNetwork
from crsr.training.onnx_export import exported


@torch.no_grad()
def network_graphs(network: CaptionNetwork, features: int, words: int) -> dict[str, bytes]:
    """`prepare` and `step`, for this many features and retrieved words."""

    def ids(*shape: int) -> Tensor:
        return torch.ones(shape, dtype=torch.int64)

    # Sizes that may vary are all different here, and above 1, or tracing would tie or fix them.
    images, beams, last_beams, length = 3, 5, 7, 9
    config, inputs = network.config, [torch.zeros(images, features), ids(images, words)]
    memory = network.cpu().eval().prepare(*inputs)[2:]
    cache = [
        torch.zeros(last_beams, config.heads, length, config.width // config.heads)
        for _ in range(2 * config.decoder_layers)
    ]
    return {
        "prepare": exported(network, CaptionNetwork.prepare, inputs, [[0], [0]]),
        "step": exported(
            network,
            CaptionNetwork.step,
            [ids(beams), ids(1), ids(beams), ids(beams), *memory, *cache],
            [[0], [], [0], [0], *[[0]] * len(memory), *[[0, 2]] * len(cache)],
        ),
    }
