"""Against open_clip's real architectures, with weights that have shapes and no values."""

from pathlib import Path

import open_clip
import pytest
import torch

from crsr.errors import InputError
from crsr.networks.checkpoints import configuration_for


def shapes_of(name):
    with torch.device("meta"):
        return open_clip.CLIP(**open_clip.get_model_config(name)).state_dict()


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("RemoteCLIP-RN50.pt", "RN50"),
        ("RemoteCLIP-ViT-B-32.pt", "ViT-B-32"),
        ("RemoteCLIP-ViT-L-14.pt", "ViT-L-14"),
        ("RS5M_ViT-B-32_RET-2.pt", "ViT-B-32-quickgelu"),
        ("RS5M_ViT-L-14-336.pt", "ViT-L-14-336-quickgelu"),
        ("RS5M_ViT-H-14.pt", "ViT-H-14"),
        ("epoch_3.pt", "ViT-S-32"),
    ],
)
def test_the_network_is_recognised(file, name):
    found = configuration_for(Path(file), shapes_of(name), None)
    assert found == {"model_cfg": open_clip.get_model_config(name)}


def test_a_file_that_could_be_either_kind_lists_both():
    with pytest.raises(InputError, match=r'"a\.pt:ViT-B-16" or "a\.pt:ViT-B-16-quickgelu"'):
        configuration_for(Path("a.pt"), shapes_of("ViT-B-16"), None)
