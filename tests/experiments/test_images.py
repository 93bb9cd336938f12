import numpy as np
import pytest
from PIL import Image

from experiments import load_dataset
from experiments.images import load_images, read_image

RAMP = np.arange(12 * 20, dtype=np.uint8).reshape(12, 20)


def save(path, pixels=RAMP, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def test_folders_label_their_images_and_other_files_are_passed_over(tmp_path):
    for name in ("set/fist/b.PNG", "set/fist/deeper/a.bmp", "set/loose.pgm", "set/.cache/c.png", "elsewhere/d.tif"):
        save(tmp_path / name)
    for name in ("index.csv", "paper.pdf", "features.h5", "fist/._b.png"):
        (tmp_path / "set" / name).write_text("not an image")
    (tmp_path / "set" / "palm").symlink_to(tmp_path / "elsewhere")
    images, labels, files = load_images(tmp_path / "set")
    assert labels.tolist() == ["fist", "fist", "", "palm"]
    assert [file.name for file in files] == ["b.PNG", "a.bmp", "loose.pgm", "d.tif"]
    np.testing.assert_array_equal(images, [RAMP] * 4)


@pytest.mark.parametrize("kept", [0, 10, 0.7])
@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_an_unreadable_file_is_named(tmp_path, kept, suffix):
    save(tmp_path / "a" / "good.png")
    bad = save(tmp_path / "a" / f"bad.{suffix}", np.random.default_rng(0).integers(256, size=(50, 50), dtype=np.uint8))
    bad.write_bytes(bad.read_bytes()[: kept if isinstance(kept, int) else int(kept * bad.stat().st_size)])
    with pytest.raises(ValueError, match=rf"bad\.{suffix} cannot be read"):
        load_images(tmp_path)


def test_a_missing_or_empty_folder_is_refused(tmp_path):
    with pytest.raises(ValueError, match="not a folder"):
        load_images(tmp_path / "absent")
    with pytest.raises(ValueError, match="no images"):
        load_images(tmp_path)


def test_sixteen_bits_are_not_clipped(tmp_path):
    deep = RAMP.astype(np.uint16) * 257
    np.testing.assert_array_equal(read_image(save(tmp_path / "deep.png", deep)), deep)


def test_a_photograph_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    np.testing.assert_array_equal(read_image(save(tmp_path / "turned.png", exif=exif)), np.rot90(RAMP, -1))


def test_what_transparency_hides_is_not_seen(tmp_path):
    shown = RAMP > 100
    file = save(tmp_path / "cut.png", np.dstack([RAMP, RAMP, RAMP, 255 * shown]).astype(np.uint8))
    np.testing.assert_allclose(read_image(file), RAMP * shown, atol=1e-3)


def test_large_images_shrink_and_small_ones_stay(tmp_path):
    file = save(tmp_path / "ramp.png")
    assert [read_image(file, side).shape for side in (10, 100)] == [(6, 10), (12, 20)]


def test_black_strokes_on_a_transparent_ground_look_as_they_do_on_paper(tmp_path):
    strokes = np.dstack([0 * RAMP] * 3 + [RAMP])
    np.testing.assert_allclose(read_image(save(tmp_path / "ink.png", strokes)), 255 - RAMP, atol=1)


def test_a_transparent_level_leaves_sixteen_bits_whole(tmp_path):
    deep = RAMP.astype(np.uint16) * 257
    np.testing.assert_array_equal(read_image(save(tmp_path / "a.png", deep, transparency=257)), deep * (RAMP != 1))


def test_files_of_eight_and_sixteen_bits_come_on_one_scale(tmp_path):
    for name in "ab":
        save(tmp_path / "8" / name / "1.png")
        save(tmp_path / "16" / name / "1.png", RAMP.astype(np.uint16) * 257)
    np.testing.assert_array_equal(load_images(tmp_path).images, [257.0 * RAMP] * 4)
    for train, test in (("8", "16"), ("16", "8")):
        dataset = load_dataset(tmp_path / train, test=tmp_path / test)
        np.testing.assert_allclose(dataset.test[0], dataset.X, rtol=1e-6)
    save(tmp_path / "float.tif", RAMP / np.float32(255))
    with pytest.raises(ValueError, match=r"float\.tif has floating-point pixels"):
        load_images(tmp_path)
