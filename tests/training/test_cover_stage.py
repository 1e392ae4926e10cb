from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from crsr.errors import InputError
from crsr.imagery.picture import fill_gaps, fit_square
from crsr.inference.encoder import Encoded
from crsr.inference.folder import ModelFolder
from crsr.inference.heads.base import Findings
from crsr.inference.heads.cover import COVERS, CoverHead
from crsr.training.cover import fitting, stage
from crsr.training.cover.examples import tenths_of
from crsr.training.cover.masks import KIND, UNKNOWN, cell_shares, masked_scenes
from crsr.training.tags.collection import Collection

HEADER = "source,pattern,skip,truth,mask,legend,windows,smallest,largest\n"


def shore(columns, side=224, seed=0):
    """Blue water on the left of green trees."""
    pixels = np.random.default_rng(seed).normal((50, 130, 50), 20, (side, side, 3))
    pixels[:, :columns] = (pixels[:, :columns] - (50, 130, 50)) / 8 + (30, 60, 150)
    return pixels.clip(0, 255).astype(np.uint8)


def patches_of(pixels):
    patches = fit_square(pixels, 224).reshape(7, 32, 7, 32, 3).mean((1, 3)).reshape(49, 3)
    return (patches - 80).astype(np.float32) @ np.random.default_rng(0).random((3, 16), np.float32)


class ColourTrunk:
    key = "colours"

    def add(self, views):
        pass

    def read(self, views):
        patches = np.stack([patches_of(view.source()) for view in views])
        return torch.from_numpy(np.pad(patches, [(0, 0), (1, 0), (0, 0)]))


def write_collection(root):
    (root / "labels").mkdir()
    (root / "coast").mkdir()
    Image.fromarray(shore(224, 448)).save(root / "coast/a.jpg", quality=95)
    mask = np.full((448, 448, 3), (0, 128, 0), np.uint8)
    mask[:, :224], mask[:8] = (0, 0, 255), 0
    Image.fromarray(mask).save(root / "coast/a.png")
    (root / "coast/held.jpg").write_bytes(b"Training must never open this.")
    (root / "splits.csv").write_text("source,pattern,split\ncoast,held*,test\n")
    row = "coast,*.jpg,,drawn,{stem}.png,0000ff=water 008000=trees,40,150,300\n"
    (root / "masks.csv").write_text(HEADER + row)
    (root / "labels/a.csv").write_text(
        "source,path,x,y,side,main,other,unsure,covers,caption\n"
        "coast,a.jpg,0,0,200,water,,,w10,\n"
        "coast,a.jpg,240,0,200,trees,,,t10,\n"
        "coast,a.jpg,240,200,200,trees,,,t9 g1,\n"
        "coast,a.jpg,220,0,200,trees,water,,t10,\n"
    )
    return Collection(root, root)


@pytest.fixture
def collection(tmp_path):
    return write_collection(tmp_path)


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CRSR_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setattr(fitting, "EPOCHS", 1)
        patch.setattr(fitting, "STEPS", 100)
        patch.setattr(fitting, "BATCH", 4)
        patch.setattr(stage, "COLLAGES", 8)
        part = stage.cover_part(write_collection(tmp_path_factory.mktemp("t")), ColourTrunk(), 0)
        assert part.notes == {"names": list(COVERS), "side": 14}
        folder = ModelFolder.open("benchmark").with_parts({"cover": part})
        return CoverHead(folder, folder.manifest.config.decoding)


def cover_of(head, pixels, in_domain=True):
    findings = Findings({"in_domain": in_domain})
    head(Encoded(pixels[None], None, None, patches_of(pixels)[None]), [findings])
    assert findings.arrays["cover"].dtype == np.uint8
    return findings.arrays["cover"].reshape(14, 14, 7).astype(int)


def test_the_fitted_head_finds_a_shore_in_the_middle_of_a_patch(head):
    cover = cover_of(head, shore(80, seed=1))
    assert (cover[:, :5].argmax(-1) == COVERS.index("water")).all()
    assert (cover[:, 5:].argmax(-1) == COVERS.index("trees")).all()
    assert np.abs(cover.sum(-1) - 255).max() <= 3


def test_a_dry_tile_has_no_water_at_all(head):
    assert not cover_of(head, shore(0, seed=1))[..., 0].any()


def test_nothing_covers_a_gap_or_a_tile_that_is_out_of_domain(head):
    valid = np.ones((224, 224), bool)
    valid[:64] = False
    cover = cover_of(head, fill_gaps(shore(0), valid)).sum(-1)
    assert not cover[:4].any()
    assert cover[4:].min() > 250
    assert not cover_of(head, shore(80), in_domain=False).any()


def test_an_encoder_without_patches_is_refused(head):
    with pytest.raises(InputError, match="patches"):
        head(Encoded(shore(0)[None], None, None), [Findings({"in_domain": True})])


def test_a_drawn_mask_is_read_by_its_legend(collection):
    ((scene,),) = masked_scenes(collection, "train")
    truth = scene.read()[1]
    assert [truth[0, 0], truth[9, 0], truth[9, 300]] == [UNKNOWN, KIND["water"], KIND["trees"]]
    shares = cell_shares(truth, 14)
    assert shares[0, 0].sum() == shares[0, 0, KIND["water"]] == 0.75


def test_a_speck_of_high_ndwi_is_not_taught_as_water(collection):
    infrared = np.full((40, 40), 3000, np.uint16)
    infrared[:, :10] = infrared[20, 30] = 300
    for band in ("B02", "B03", "B04", "B08"):
        values = infrared if band == "B08" else np.full_like(infrared, 900)
        Image.fromarray(values).save(collection.images / f"coast/x_{band}.tif")
    (collection.folder / "masks.csv").write_text(HEADER + "coast,*B03.tif,,ndwi,,,1,20,20\n")
    ((scene,),) = masked_scenes(collection, "train")
    assert scene.read()[1][20, [5, 20, 30]].tolist() == [KIND["water"], KIND["land"], UNKNOWN]


def test_a_missing_source_is_named(collection, tmp_path):
    with pytest.raises(InputError, match=r"coast.*masks\.csv"):
        list(masked_scenes(replace(collection, images=tmp_path / "elsewhere"), "train"))


def test_water_under_half_a_tenth_is_not_taught_as_none(collection):
    _, dry, _, damp = map(tenths_of, collection.labelled("train"))
    assert dry[0] == 0 < damp[0] < 0.05
    assert damp.sum() == pytest.approx(1)
