import numpy as np
import pandas as pd
import pytest
import torch

from crsr.errors import InputError
from crsr.imagery.reading import read_image
from crsr.imagery.tensors import each_image

RGB = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
TENSOR = torch.from_numpy(RGB).permute(2, 0, 1)


@pytest.mark.parametrize(
    ("images", "count"),
    [
        (TENSOR, 1),
        ((TENSOR / 255).requires_grad_(), 1),
        (TENSOR.bfloat16(), 1),
        ({"image": TENSOR.float(), "bounds": None}, 1),
        (torch.stack([TENSOR] * 2), 2),
        ({"image": torch.stack([TENSOR] * 2)}, 2),
        ([{"image": TENSOR}, RGB], 2),
        (pd.DataFrame({"image": [RGB, RGB], "caption": "a"}), 2),
    ],
)
def test_tensors_samples_and_batches_give_their_pictures(images, count):
    pictures = [read_image(image).pixels for image in each_image(images)]
    assert np.array_equal(pictures, [RGB] * count)


def test_a_sample_with_no_image_is_refused():
    with pytest.raises(InputError, match="got dict"):
        read_image(*each_image({"mask": TENSOR}))
