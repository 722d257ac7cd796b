"""Sound files: in folders, datasets and packs, whole and damaged."""

import io
import struct
import tarfile

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

import fastio_transforms as T
import pyfastio as fio
from loading import snapshot
from packs import fastio, put, tree
from sounds import RATE, encoded, voice

F = fio.fields
FORMATS = {
    "8.wav": ("WAV", "PCM_U8"),
    "16.wav": ("WAV", "PCM_16"),
    "24.wav": ("WAVEX", "PCM_24"),
    "32.wav": ("WAV", "PCM_32"),
    "float.wav": ("WAV", "FLOAT"),
    "ulaw.wav": ("WAV", "ULAW"),
    "long.wav": ("RF64", "PCM_16"),
    "timit.WAV": ("NIST", "PCM_16"),
    "a.aiff": ("AIFF", "PCM_16"),
    "a.flac": ("FLAC", "PCM_16"),
    "a.ogg": ("OGG", "VORBIS"),
    "a.opus": ("OGG", "OPUS"),
    "a.mp3": ("MP3", "MPEG_LAYER_III"),
}
ID3 = b"ID3\4\0\0\0\0\1\2" + bytes(130)


def decoded(data, **settings):
    return fio.open([data], fields={"audio": F.Audio(**settings)})[0]["audio"]


def by_soundfile(data):
    return soundfile.read(io.BytesIO(data), dtype="float32")[0]


@pytest.fixture(scope="module")
def files():
    return {
        f"{'ab'[number % 2]}/{name}": encoded(voice(9000 + 100 * number, number) * 0.99, *format)
        for number, (name, format) in enumerate(FORMATS.items())
    }


def test_a_folder_decodes_as_soundfile_does(files, tmp_path):
    source = fio.open(put(tmp_path, {**files, "a/words.txt": b"one"}))
    assert isinstance(source, fio.AudioFolder) and source.classes == ["a", "b"]
    assert source.fields == {"audio": F.Audio(sample_rate=RATE), "label": F.Int()}
    with fio.Loader(source, len(files)) as loader:
        batch = loader.peek()
    for row, name in enumerate(sorted(files)):
        # mpg123 rounds differently after the seek that soundfile begins with.
        assert_allclose(batch["audio"][row], by_soundfile(files[name]), 0, 1e-6 * ("mp3" in name))
        assert_array_equal(source[row]["audio"], batch["audio"][row])
        assert batch["label"][row] == "ab".index(name[0])


def test_an_albums_cover_does_not_make_an_image_folder(files, tmp_path):
    with pytest.warns(UserWarning, match="cover.jpg"):
        source = fio.open(put(tmp_path, {**files, "a/0 cover.jpg": b""}))
    assert isinstance(source, fio.AudioFolder)


def test_a_pack_keeps_the_files_and_gives_the_same_batches(files, tmp_path):
    folder, packed = put(tmp_path / "in", files), tmp_path / "a.fio"
    assert fastio("pack", folder, packed).status == 0
    assert all(data in packed.read_bytes() for data in files.values())
    assert "Audio(sample_rate=16000)" in fastio("info", packed).out
    assert [fastio("verify", source).status for source in (folder, packed)] == [0, 0]
    assert fastio("unpack", packed, tmp_path / "out").status == 0
    assert tree(tmp_path / "out") == tree(folder)

    steps = [T.Resample(8000), T.Spectrogram(), T.MelFilterBank(20), T.ToDecibels()]
    options = {"pipeline": steps, "shuffle": True, "bucket_by": "audio"}
    with fio.Loader(folder, 3, threads=0, **options) as loader:
        expected = snapshot(loader)
        loader.set_epoch(0)
        next(iter(loader))
        state = loader.state_dict()
    for source, more in [(packed, {}), (folder, {"cache": "memory"}), (folder, {"processes": 1})]:
        with fio.Loader(source, 3, **options, **more) as loader:
            loader.load_state_dict(state)
            assert snapshot(loader) == expected[1:]


@pytest.fixture
def mixed(tmp_path):
    tone = np.sin(np.arange(4410) * (2 * np.pi * 440 / 44_100))
    stereo = np.stack([voice(500), voice(500, 1)], axis=1)
    files = {
        "0.wav": encoded(voice(800)),
        "1.wav": encoded(tone * 0.9, rate=44_100),
        "2.wav": encoded(stereo),
    }
    return put(tmp_path / "mixed", files)


def test_mixed_rates_and_channels_are_reported(mixed):
    with pytest.raises(fio.DataError, match=r"1\.wav.*44100 Hz.*sample_rate=16000"):
        list(fio.Loader(mixed, 3))
    with pytest.raises(fio.DataError, match=r"2\.wav.*2 channel.*channels=1"):
        list(fio.Loader(fio.AudioFolder(mixed, sample_rate=RATE), 3))
    paths = sorted(mixed.iterdir())
    with pytest.raises(fio.DataError, match="sample 1.*44100 Hz.*resample=True"):
        list(fio.Loader(fio.open(paths, fields={"audio": F.Audio}), 2))
    with fio.Writer(mixed / "a.fio", {"audio": F.Audio}) as writer:
        writer.add({"audio": paths[0]})
        with pytest.raises(fio.DataError, match="44100 Hz"):
            writer.add({"audio": paths[1]})


def test_mixed_rates_and_channels_are_converted_on_request(mixed, tmp_path):
    folder = fio.AudioFolder(mixed, sample_rate=RATE, channels=1)
    (batch,) = fio.Loader(folder, 3)
    same, resampled, mono = batch["audio"]
    assert_array_equal(same, voice(800))
    tone = 0.9 * np.sin(np.arange(1600) * (2 * np.pi * 440 / RATE))
    assert_allclose(resampled[200:-200], tone[200:-200], atol=1e-3)
    assert_array_equal(mono, (voice(500) + voice(500, 1)) / 2)
    fio.pack(folder, tmp_path / "a.fio")
    dataset = fio.open(sorted(mixed.iterdir()), fields=folder.fields)
    for source in (tmp_path / "a.fio", dataset):
        with fio.Loader(source, 3) as loader:
            assert snapshot(loader) == snapshot([batch])
    stereo = fio.AudioFolder(mixed, channels=2)
    assert_array_equal(stereo[0]["audio"], np.stack([voice(800)] * 2, axis=1))
    assert_array_equal(stereo[2]["audio"][:, 1], voice(500, 1))
    with pytest.raises(fio.DataError, match="2 channel.*field's 6.*channels=1"):
        fio.AudioFolder(mixed, channels=6)[2]


def test_tars_and_manifests_report_and_convert_as_a_folder_does(mixed, tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        for path in sorted(mixed.iterdir()):
            tar.add(path, path.name)
            tar.addfile(tarfile.TarInfo(f"{path.stem}.txt"))
    (tmp_path / "a.csv").write_bytes(b"wav\nmixed/0.wav\nmixed/1.wav\nmixed/2.wav\n")
    folder = fio.AudioFolder(mixed, sample_rate=RATE, channels=1)
    expected = snapshot(fio.Loader(folder, 1, as_tuple=True, bucket_by="audio"))
    for name in ("a.tar", "a.csv"):
        with fio.open(tmp_path / name) as source:
            with pytest.raises(fio.DataError, match="44100 Hz"):
                source[1]
        with fio.open(tmp_path / name, fields={"wav": folder.fields["audio"]}) as source:
            with fio.Loader(source, 1, fields="wav", as_tuple=True, bucket_by="wav") as loader:
                assert snapshot(loader) == expected


@pytest.mark.parametrize("subtype", ["PCM_16", "FLOAT"])
def test_other_dtypes_are_scaled(subtype):
    data = encoded(voice(50), "WAV", subtype)
    assert_array_equal(decoded(data, dtype="int16"), voice(50) * 32768)
    assert_array_equal(decoded(data, dtype="float16"), voice(50).astype(np.float16))


@pytest.mark.parametrize("name", FORMATS)
def test_a_file_that_is_cut_short_is_an_error(name, capfd):
    data = encoded(voice(20_000), *FORMATS[name])
    pages = [place for place in range(1, len(data)) if data.startswith(b"OggS", place)]
    for size in {*range(0, 130, 3), *range(131, len(data), len(data) // 23), len(data) - 2, *pages}:
        with pytest.raises(fio.DataError):
            decoded(data[:size])
    with pytest.raises(fio.DataError, match="cut short"):
        decoded(data[: len(data) * 3 // 4])
    assert capfd.readouterr().err == ""


def test_a_bad_file_is_named_and_can_be_skipped(tmp_path):
    good = encoded(voice(500))
    folder = put(tmp_path / "in", {"0.wav": good[:-100], "1.wav": good, "2.mp3": b"<html>"})
    with pytest.raises(fio.DataError, match=r"0\.wav.*promises 1000 bytes, and 900"):
        list(fio.Loader(folder, 2, bucket_by="audio"))
    (batch,) = fio.Loader(folder, 3, pipeline=[T.Spectrogram()], on_error="replace", max_errors=2)
    assert batch["__valid__"].tolist() == [False, True, False]
    outcome = fastio("verify", folder)
    assert outcome.status == 1 and "0.wav" in outcome.out and "<html>" in outcome.out
    dataset = fio.open(sorted(folder.iterdir()), fields={"audio": F.Audio})
    assert dataset.fields["audio"].sample_rate == RATE
    for source in (folder, dataset):
        with pytest.warns(UserWarning, match="2 bad"):
            report = fio.pack(source, tmp_path / "a.fio", on_error="skip", overwrite=True)
        assert list(report.skipped) == [0, 2]


@pytest.mark.parametrize("size", [0, 0x7FFF0000, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_a_wav_file_written_to_a_pipe_loads_whole(size):
    data, told = encoded(voice(500)), struct.pack("<I", size)
    assert_array_equal(decoded(data[:4] + told + data[8:40] + told + data[44:]), voice(500))


@pytest.mark.parametrize("format", ["WAV", "AIFF"])
def test_a_length_that_counts_the_header_is_no_cut(format):
    data = encoded(voice(500), format)
    order, chunk = {"WAV": ("<I", b"data"), "AIFF": (">I", b"SSND")}[format]
    header = data.index(chunk) + 8

    def overstated(whole, samples):
        lengths = (
            struct.pack(order, n) for n in (len(data) - 8 + whole, len(data) - header + samples)
        )
        return data[:4] + next(lengths) + data[8 : header - 4] + next(lengths) + data[header:]

    for excess in [(8, 0), (8, 8), (0, 1), (0, 16), (0, header), (header, header)]:
        assert_array_equal(decoded(overstated(*excess)), voice(500))
    for excess in [(2, 2), (16, 16), (100, 100), (0, 200)]:
        with pytest.raises(fio.DataError, match="cut short"):
            decoded(overstated(*excess))


@pytest.mark.parametrize("name", FORMATS)
def test_a_trailer_is_not_sound(name):
    data = encoded(voice(5000), *FORMATS[name])
    for trailer in (b"\r\n", b"\xff", bytes(500), b"APETAGEX" + bytes(range(100))):
        assert_array_equal(decoded(data + trailer), decoded(data))


def ogg_checksum(page):
    value = 0
    for byte in page:
        value ^= byte << 24
        for _ in range(8):
            value = (value << 1 ^ (0x04C11DB7 if value >> 31 else 0)) & 0xFFFFFFFF
    return struct.pack("<I", value)


def test_an_ogg_file_needs_no_end_mark_after_a_short_last_page():
    data = encoded(voice(60_000), "OGG")
    last = data.rindex(b"OggS")
    page = bytearray(data[last:])
    page[5], page[22:26] = 0, bytes(4)
    page[22:26] = ogg_checksum(page)
    assert_array_equal(decoded(data[:last] + page), by_soundfile(data))
    with pytest.raises(fio.DataError, match="last page is missing"):
        decoded(data[:last])


@pytest.mark.parametrize("codec", ["VORBIS", "OPUS"])
def test_an_ogg_file_that_is_cut_and_padded_is_refused(codec):
    data = encoded(voice(60_000), "OGG", codec)
    with pytest.raises(fio.DataError, match="damaged or cut short"):
        decoded(data[:-50] + bytes(200))


def test_a_flac_file_written_to_a_pipe_loads_whole():
    data = encoded(voice(9000), "FLAC")
    assert_array_equal(decoded(data[:22] + bytes(20) + data[42:]), voice(9000))


def test_the_length_of_a_sound_is_limited():
    flac = encoded(voice(9000), "FLAC")
    with pytest.raises(fio.DataError, match="4,294,967,295 samples, over the limit of 500,000,000"):
        decoded(flac[:22] + b"\xff" * 4 + flac[26:])
    slow = encoded(voice(9000), rate=16)
    with pytest.raises(fio.DataError, match="once converted, the sound has 576,000,000 samples"):
        decoded(slow, sample_rate=RATE, resample=True, channels=64, remix=True)
    stereo = encoded(voice(9000).reshape(-1, 2))
    for data in (encoded(voice(9000)), stereo, flac, flac[:22] + bytes(20) + flac[42:]):
        fio.limits(audio_samples=9000)
        assert len(decoded(data, remix=True)) >= 4500
        fio.limits(audio_samples=8999)
        with pytest.raises(fio.DataError, match=r"9,000 samples.*limits\(audio_samples="):
            decoded(data, remix=True)


def test_files_do_not_mix_rates_in_a_field_that_has_none(tmp_path):
    values = [voice(100), encoded(voice(100)), encoded(voice(100), rate=8000)]
    source = fio.open(values, fields={"audio": F.Audio})
    with pytest.raises(fio.DataError, match=r"sample 1.*declare Audio\(sample_rate="):
        fio.Loader(source, 2, indices=[1, 2], threads=0).peek()
    with pytest.raises(fio.DataError, match="the field has none"):
        fio.pack(source, tmp_path / "a.fio")


def test_tags_are_not_sound():
    data, tag = encoded(voice(500)), b"LIST\5\0\0\0INFOx\0"
    assert_array_equal(decoded(data[:36] + tag + data[36:] + tag), voice(500))
    assert decoded(encoded(voice(0)) + tag).shape == decoded(encoded(voice(0))).shape == (0,)
    for format in ("FLAC", "MP3"):
        data = encoded(voice(5000), format)
        assert_array_equal(decoded(ID3 + data + b"TAG" + bytes(125)), decoded(data))


@pytest.mark.parametrize("rate", [8000, 22_050, 44_100])
def test_an_mp3_file_that_states_no_length_loads_whole(rate, capfd):
    # From the bit rate of a loud start, libsndfile would guess a shorter length.
    sound = np.concatenate([voice(6000), np.zeros(40_000), voice(3000)])
    data = encoded(sound, "MP3", rate=rate, bitrate_mode="VARIABLE", compression_level=0.3)
    bare = data[data.index(data[:2], 100) :]
    whole, heard = decoded(data), decoded(bare)
    assert len(sound) <= len(heard) < len(sound) + 2400
    assert np.square(heard).sum() == pytest.approx(np.square(whole).sum(), rel=0.01)
    frame = 1152 if rate > 24_000 else 576
    assert_array_equal(decoded(bare[:-5]), heard[:-frame])
    for damaged in (bare[:-17], data[:-5]):
        with pytest.raises(fio.DataError, match="cut short"):
            decoded(damaged)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("format", ["OGG", "MP3", "FLAC"])
def test_a_file_with_a_hole_is_an_error(format):
    data = encoded(voice(60_000), format)
    with pytest.raises(fio.DataError, match="damaged"):
        decoded(data[: len(data) // 2] + bytes(900) + data[len(data) // 2 + 900 :])


@pytest.mark.parametrize("format", ["OGG", "MP3"])
def test_joined_files_do_not_pass_for_the_first(format):
    with pytest.raises(fio.DataError, match="several"):
        decoded(encoded(voice(9000), format) + encoded(voice(9000, 1), format))


@pytest.mark.parametrize("rate", [1, 2_000_000_000])
def test_an_absurd_rate_is_not_resampled(rate):
    with pytest.raises(fio.DataError, match="too far"):
        decoded(encoded(voice(100), rate=rate), sample_rate=RATE, resample=True)


def test_nan_is_refused():
    with pytest.raises(fio.DataError, match="NaN"):
        decoded(encoded(np.array([0, np.nan]), "WAV", "FLOAT"))


def test_any_damage_to_a_wav_header_is_an_error_or_what_soundfile_reads():
    data = encoded(np.stack([voice(60)] * 2, axis=1))
    for place in range(44):
        for value in (0, 1, 3, 24, 0x80, 0xFF):
            damaged = data[:place] + bytes([value]) + data[place + 1 :]
            try:
                heard = decoded(damaged, channels=2)
            except fio.DataError:
                continue
            streamed = damaged[40:44] == bytes(4)
            assert_array_equal(heard, by_soundfile(data if streamed else damaged))
