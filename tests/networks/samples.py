import torch

from crsr.config import NetworkConfig
from crsr.networks.captioner import CaptionNetwork
from crsr.text.vocabulary import Vocabulary

FEATURES = 6


def small_network(variant="bs+mq+sr", words=9, **settings):
    torch.manual_seed(0)
    sizes = {"width": 16, "heads": 2, "feed_forward": 24, "decoder_layers": 2, "queries": 2}
    config = NetworkConfig(variant, **sizes | settings)
    vocabulary = Vocabulary(tuple(map(str, range(words))), tuple("-abcde"))
    return CaptionNetwork(config, FEATURES, vocabulary).eval().requires_grad_(False)


def teacher_forced(network, features, retrieved, owners, tokens):
    """Log-probabilities [captions, words so far, vocabulary], with no cache."""
    visible = retrieved[owners] != 0
    chain = torch.arange(tokens.shape[1]).flip(0).expand_as(tokens)
    inputs = features[owners], retrieved[owners], visible, tokens, chain, visible[:, None]
    return network(*inputs)[2].log_softmax(-1)
