import logging

import pytest

from crsr.errors import InputError
from crsr.imagery.bands import Band, choose_bands


def bands(descriptions, tags=None, dtype="uint16"):
    names = descriptions.split(",")
    tags = tags.split(",") if tags else ["undefined"] * len(names)
    return [Band(n + 1, tags[n], name, dtype) for n, name in enumerate(names)]


@pytest.mark.parametrize(
    ("described", "expected"),
    [
        (bands(""), (1,)),
        (bands(",", "gray,alpha"), (1,)),
        (bands(",,,", "blue,green,red,undefined"), (3, 2, 1)),
        (bands("Blue,Green,Red", "red,green,blue", "uint8"), (3, 2, 1)),
        (bands("B,G,R,N"), (3, 2, 1)),
        (bands("coastal_blue,blue,green_i,green,yellow,red,rededge,nir"), (6, 4, 2)),
        (bands("Band 1 (Blue),Band 2 (Green),Band 3 (Red),Red Edge,Near infra-red"), (3, 2, 1)),
        (bands("B1,B2,B3,B4,B5,B6,B7,B8,B8A,B9,B10,B11,B12"), (4, 3, 2)),
        (bands("B02,B03,B04,B08"), (3, 2, 1)),
        (bands("SR_B1,SR_B2,SR_B3,SR_B4,SR_B5,SR_B6,SR_B7"), (4, 3, 2)),
    ],
)
def test_bands_that_the_file_names(described, expected):
    assert choose_bands("a.tif", described, None) == expected


@pytest.mark.parametrize(
    ("count", "dtype"), [(3, "uint8"), (4, "uint8"), (3, "uint16"), (3, "float32")]
)
def test_untagged_bands_are_rgb_and_the_run_says_so(caplog, count, dtype):
    with caplog.at_level(logging.INFO, "crsr"):
        assert choose_bands("a.tif", bands("," * (count - 1), dtype=dtype), None) == (1, 2, 3)
    assert "a.tif: no colour tags" in caplog.text


@pytest.mark.parametrize(
    "described",
    [
        bands("VV,VH,ratio"),
        bands(",,,"),
        bands(",,,,", dtype="uint8"),
        bands("VV,VH"),
        bands("B1,B2,B3,B4"),
        bands("SR_B1,SR_B2,SR_B3,SR_B4,SR_B5,SR_B7,ST_B6"),
        bands(",".join(f"B{n}" for n in range(1, 200))),
        bands("NIR,Red,Green", "red,green,blue", "uint8"),
    ],
)
def test_a_guess_that_could_be_wrong_is_not_made(described):
    with pytest.raises(InputError, match=rf"{len(described)} uint\d+ bands \(1 .*--bands R,G,B$"):
        choose_bands("a.tif", described, None)


def test_the_users_choice_wins_if_it_fits():
    assert choose_bands("a.tif", bands("red,green,blue,nir"), [4, 1, 2]) == (4, 1, 2)
    with pytest.raises(InputError, match=r"--bands 5,3,2 does not fit .*4 nir"):
        choose_bands("a.tif", bands("red,green,blue,nir"), [5, 3, 2])
