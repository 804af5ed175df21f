import numpy as np
import pytest
import soundfile

import sipred
from tests.material import buzz, sound

FORMATS = [("wav", s) for s in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")]


@pytest.mark.parametrize(
    ("suffix", "subtype"), [*FORMATS, ("flac", "PCM_16"), ("flac", "PCM_24"), ("ogg", None), ("mp3", None)]
)
def test_every_format_gives_the_same_level(tmp_path, suffix, subtype):
    soundfile.write(tmp_path / f"a.{suffix}", 10 * buzz(2), 16_000, subtype)
    assert sipred.read(tmp_path / f"a.{suffix}").level_db_spl == pytest.approx(85, abs=0.6)


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3"])
def test_a_truncated_file_is_refused(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    sipred.write(path, sound(buzz(6)))
    assert sipred.read(path).duration_s == pytest.approx(6, abs=0.1)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(sipred.SipredError, match=rf"a\.{suffix}.*(truncated|not a whole)"):
        sipred.read(path)


def test_limits_are_checked_from_the_header(tmp_path):
    soundfile.write(tmp_path / "wide.wav", np.zeros((100, 6)), 16_000)
    soundfile.write(tmp_path / "long.flac", np.zeros(4000 * 601, np.int16), 4000)
    (tmp_path / "text.wav").write_text("not audio")
    for name, cause in {
        "wide.wav": "6 channels",
        "long.flac": "601 s",
        "text.wav": "not a whole",
        "gone.wav": "not exist",
    }.items():
        with pytest.raises(sipred.SipredError, match=cause):
            sipred.read(tmp_path / name)


def test_nothing_is_clipped_on_writing(tmp_path):
    loud = sound(200 * buzz())
    sipred.write(tmp_path / "a.wav", loud)
    assert sipred.read(tmp_path / "a.wav").pressure_pa == pytest.approx(loud.pressure_pa)
    with pytest.raises(sipred.SipredError, match="would clip"):
        sipred.write(tmp_path / "a.flac", loud)
    assert [path.name for path in tmp_path.iterdir()] == ["a.wav"]
