"""A manifest's `offset` and `duration`, from the manifest, a pack and a set."""

import json
import struct

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

import pyfastio as fio
from loading import snapshot
from packs import fastio
from places import GOLDEN
from sounds import RATE, encoded, voice
from spec_reader import SpecFile

F = fio.fields
SECONDS = 8
TIMES = [(0, 0.5), (0.29, 1), (5.125, 2), (1.0625, 3.5), (7.5, 0.5), (3, 0.01), (7.9, 0.1)]
FORMATS = {
    "16.wav": ("WAV", "PCM_16"),
    "24.wav": ("WAVEX", "PCM_24"),
    "float.wav": ("WAV", "FLOAT"),
    "ulaw.wav": ("WAV", "ULAW"),
    "gsm.wav": ("WAV", "GSM610"),
    "long.wav": ("RF64", "PCM_16"),
    "a.sph": ("NIST", "PCM_16"),
    "a.aiff": ("AIFF", "PCM_16"),
    "a.flac": ("FLAC", "PCM_16"),
    "a.ogg": ("OGG", "VORBIS"),
    "a.opus": ("OGG", "OPUS"),
    "a.mp3": ("MP3", "MPEG_LAYER_III"),
}


@pytest.fixture(scope="module")
def sound():
    return voice(SECONDS * RATE)


def listed(folder, rows):
    path = folder / "train.json"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    return path


def manifest(folder, name, data, times=TIMES):
    (folder / name).write_bytes(data)
    return listed(folder, ({"audio_filepath": name, "offset": o, "duration": d} for o, d in times))


def part(sound, offset, duration, rate=RATE):
    return sound[round(offset * rate) :][: round(duration * rate)]


def sounds_of(source, field="audio_filepath", **options):
    with fio.Loader(source, 3, fields=field, **options) as loader:
        return [sound.copy() for batch in loader for sound in batch[field]]


def assert_all_equal(sounds, expected):
    for sound, wanted in zip(sounds, expected, strict=True):
        assert_array_equal(sound, wanted)


@pytest.mark.parametrize("name", FORMATS)
def test_a_row_is_its_stretch_and_a_pack_holds_the_recording_once(name, sound, tmp_path, capfd):
    path = manifest(tmp_path, name, data := encoded(sound, *FORMATS[name]))
    whole = fio.open([data], fields={"audio": F.Audio})[0]["audio"]
    sounds = sounds_of(path)
    if name.endswith("opus"):  # Its decoder only comes close to the state that it would have had.
        start, frames = round(TIMES[2][0] * RATE), TIMES[2][1] * RATE
        assert_array_equal(sounds[2], soundfile.read(tmp_path / name, frames, start, dtype="f4")[0])
        for heard, times in zip(sounds, TIMES, strict=True):
            assert_allclose(heard, part(whole, *times), atol=0.05)
    else:
        assert_all_equal(sounds, [part(whole, *times) for times in TIMES])
    fio.pack(path, packed := tmp_path / "a.fio")
    assert packed.read_bytes().count(data) == 1 and packed.stat().st_size < len(data) + 3000
    # Closing a pack under a worker that reads ahead would make libmpg123 print a warning.
    assert_all_equal(sounds_of(packed, threads=0), sounds)
    for source in map(fio.open, (path, packed)):
        assert source.fields["audio_filepath"] == F.Audio(sample_rate=RATE)
        assert_all_equal([sample["audio_filepath"] for sample in source], sounds)
        source.close()
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("rate", [8000, 24_000, 44_100])
@pytest.mark.parametrize("quality", [0.1, 0.99])
def test_a_stretch_of_an_mp3_is_that_of_a_whole_decode(rate, quality, sound, tmp_path, capfd):
    stereo = np.stack([sound, sound[::-1]], axis=1)
    data = encoded(stereo, "MP3", rate=rate, bitrate_mode="VARIABLE", compression_level=quality)
    times = [(offset, 0.2) for offset in np.linspace(0, len(sound) / rate - 0.2, 23).tolist()]
    for file in (data, b"ID3\4\0\0\0\0\0\2xx" + data[data.index(data[:2], 60) :]):
        whole = fio.open([file], fields={"audio": F.Audio(channels=2)})[0]["audio"]
        sounds = sounds_of(manifest(tmp_path, "a.mp3", file, times))
        assert_all_equal(sounds, [part(whole, *each, rate) for each in times])
    assert capfd.readouterr().err == ""


def test_a_stretch_that_starts_in_the_last_page_of_a_vorbis_file(sound, tmp_path):
    data = encoded(sound[:-300], "OGG")
    whole = fio.open([data], fields={"audio": F.Audio})[0]["audio"]
    times = [(SECONDS - 0.05 * steps, 0.02) for steps in range(1, 50)]
    sounds = sounds_of(manifest(tmp_path, "a.ogg", data, times))
    assert_all_equal(sounds, [part(whole, *each) for each in times])


def test_a_recording_may_have_any_name_and_a_tag(sound, tmp_path):
    flac, tag = encoded(sound, "FLAC"), b"ID3\4\0\0\0\0\0\2xx"
    for name, data in {
        "\u8a71.flac": flac,
        "a.flac": tag + flac,
        "a.wav": tag + encoded(sound),
    }.items():
        sounds = sounds_of(manifest(tmp_path, name, data))
        assert_all_equal(sounds, [part(sound, *times) for times in TIMES])


def test_recordings_that_were_written_to_a_pipe_are_cut(sound, tmp_path):
    wav, flac = encoded(sound), encoded(sound, "FLAC")
    files = {"a.wav": wav[:40] + bytes(4) + wav[44:], "a.flac": flac[:22] + bytes(20) + flac[42:]}
    for name, data in files.items():
        path = manifest(tmp_path, name, data)
        assert_all_equal(sounds_of(path), [part(sound, *times) for times in TIMES])
        lengths = map(len, sounds_of(path, bucket_by="audio_filepath"))
        assert sorted(lengths) == sorted(round(duration * RATE) for _, duration in TIMES)


@pytest.mark.parametrize("name", ["16.wav", "a.flac"])
def test_every_way_of_loading_agrees_and_resumes(name, sound, tmp_path):
    path = manifest(tmp_path, name, encoded(sound, *FORMATS[name]))
    fio.pack(path, tmp_path / "a.fio")
    fio.pack(path, tmp_path / "set", shard_size=4)
    fio.pack(tmp_path / "set", tmp_path / "again.fio")
    assert (tmp_path / "again.fio").read_bytes() == (tmp_path / "a.fio").read_bytes()
    options = {"shuffle": True, "bucket_by": "audio_filepath"}
    with fio.Loader(path, 2, threads=0, **options) as loader:
        expected = snapshot(loader)
        loader.set_epoch(0)
        next(iter(loader))
        state = loader.state_dict()
    ways = [{}, {"cache": "memory"}, {"read_ahead": 1 << 20}]
    for source in (path, tmp_path / "a.fio", tmp_path / "set"):
        for more in ways + [{"processes": 1}] * (source == path):
            with fio.Loader(source, 2, **options, **more) as loader:
                loader.load_state_dict(state)
                assert snapshot(loader) == expected[1:]


def test_the_memory_cache_holds_a_recording_once(sound, tmp_path):
    # A copy for each row would be 200 GB.
    path = manifest(tmp_path, "a.wav", encoded(np.tile(sound, 40)), [(1, 1)] * 20_000)
    with fio.Loader(path, 2, cache="memory") as loader:
        assert_array_equal(loader.peek()["audio_filepath"][1], part(sound, 1, 1))


def test_times_that_are_left_out(sound, tmp_path):
    (tmp_path / "a.wav").write_bytes(encoded(sound))
    times = [
        {"offset": 7},
        {"offset": 6, "duration": 0},
        {"duration": 1},
        {"offset": 1, "duration": 2},
    ]
    path = listed(tmp_path, ({"audio": "a.wav", **row} for row in times))
    with fio.Manifest(path) as source:
        expected = [sound[7 * RATE :], sound[6 * RATE :], sound, part(sound, 1, 2)]
        assert_all_equal(sounds_of(source, "audio"), expected)
        assert [sample["offset"] for sample in source] == [7, 6, 0, 1]
        assert [sample["duration"] for sample in source] == [0, 0, 1, 2]
    path = listed(tmp_path, [{"audio": "a.wav", "duration": 1}])
    assert_all_equal(sounds_of(path, "audio"), [sound])


def test_tables_are_cut_under_any_choice_of_columns(sound, tmp_path):
    (tmp_path / "a.flac").write_bytes(encoded(sound, "FLAC"))
    path, expected = tmp_path / "a.csv", [part(sound, 1.5, 2), part(sound, 4, 0.25)]
    path.write_text("wav;Offset;Duration\na.flac;1,5;2\na.flac;4;0,25\n")
    assert_all_equal(sounds_of(fio.open(path, fields={"wav": F.Audio}), "wav"), expected)
    path.write_text("wav,start,length\na.flac,1.5,2\na.flac,4,0.25\n")
    with pytest.warns(UserWarning, match=r"each gets all of it.*rename=\{'offset': 'start'\}"):
        assert_all_equal(sounds_of(path, "wav"), [sound] * 2)
    source = fio.Manifest(path, rename={"offset": "start", "duration": "length"})
    assert_all_equal(sounds_of(source, "wav"), expected)
    path.write_text("wav,offset\na.flac,0:01\na.flac,0:04\n")
    with pytest.warns(UserWarning, match="no sound is cut.*'0:01'"):
        assert_all_equal(sounds_of(path, "wav"), [sound] * 2)
    path.write_text("wav,offset\na.flac,1\na.flac,soon\n")
    with pytest.raises(fio.DataError, match="line 3.*'soon' in column 'offset' is not a number"):
        fio.open(path, fields={"wav": F.Audio})


def test_a_stretch_is_cut_and_then_converted(sound, tmp_path):
    stereo = np.stack([sound, sound[::-1]], axis=1)
    field = F.Audio(sample_rate=8000, resample=True, remix=True, dtype="int16")
    clips = fio.open([encoded(part(stereo, *times)) for times in TIMES], fields={"audio": field})
    for name in ("16.wav", "a.flac"):
        path = manifest(tmp_path, name, encoded(stereo, *FORMATS[name]))
        source = fio.Manifest(path, fields={"audio_filepath": field})
        assert_all_equal(sounds_of(source), sounds_of(clips, "audio"))


@pytest.mark.parametrize("name", ["16.wav", "a.flac", "a.mp3"])
def test_a_stretch_that_is_not_there_is_an_error(name, sound, tmp_path):
    times = [(7, 1.05), (7, 1.2), (8, 0.05), (1e300, 1), (-1, 2), (1, -1), (float("nan"), 1)]
    path = manifest(tmp_path, name, encoded(sound, *FORMATS[name]), times)
    source = fio.open(path)
    assert len(source[0]["audio_filepath"]) == RATE
    for index in range(1, len(times)):
        cause = r"sound of 8 s.*cut=False" if index < 4 else "negative, or no number"
        with pytest.raises(fio.DataError, match=rf"{name}.*line {index + 1}.*{cause}"):
            source[index]
    with pytest.warns(UserWarning, match="6 bad"):
        assert fio.pack(source, tmp_path / "a.fio", on_error="skip").samples == 1
    assert [len(sample["audio_filepath"]) for sample in fio.Manifest(path, cut=False)] == [
        len(sound)
    ] * len(times)


def test_cut_chooses_among_several_sounds(sound, tmp_path):
    (tmp_path / "a.wav").write_bytes(encoded(sound))
    path = listed(tmp_path, [{"speech": "a.wav", "prompt": "a.wav", "offset": 1, "duration": 2}])
    with pytest.warns(UserWarning, match=r"cut all of \['speech', 'prompt'\]"):
        assert len(fio.open(path)[0]["prompt"]) == 2 * RATE
    sample = fio.Manifest(path, cut=["speech"])[0]
    assert (len(sample["speech"]), len(sample["prompt"])) == (2 * RATE, len(sound))
    with pytest.raises(fio.UsageError, match="only the sounds"):
        fio.Manifest(path, cut=["offset"])


@pytest.mark.parametrize("name", ["a.flac", "a.ogg", "a.opus", "a.mp3"])
def test_damage_never_moves_a_stretch(name, sound, tmp_path):
    data = encoded(sound, *FORMATS[name])
    middle = len(data) // 2
    for damaged in (data[:middle] + bytes(900) + data[middle + 900 :], data[:middle]):
        with pytest.raises(fio.DataError, match="damaged|cut short"):
            fio.open(manifest(tmp_path, name, damaged, [(2, 4)]))[0]


def test_a_missing_recording_is_named(sound, tmp_path):
    (tmp_path / "a.wav").write_bytes(encoded(sound))
    (tmp_path / "c.wav").mkdir()
    source = fio.open(listed(tmp_path, ({"audio": f"{n}.wav", "offset": 1} for n in "abc")))
    for index, name in [(1, "b.wav"), (2, "c.wav")]:
        with pytest.raises(fio.DataError, match=f"{name}.*cannot open"):
            source[index]


@pytest.mark.parametrize("name", ["16.wav", "a.flac"])
def test_only_the_blocks_of_a_stretch_are_read_and_they_are_checked(name, sound, tmp_path, capfd):
    data = encoded(np.tile(sound, 8), *FORMATS[name])
    fio.pack(manifest(tmp_path, name, data, [(1, 1), (62, 1)]), packed := tmp_path / "a.fio")
    stored = bytearray(packed.read_bytes())
    stored[16 + len(data) * 125 // 128] ^= 1
    packed.write_bytes(stored)
    with fio.open(packed) as source:
        assert_array_equal(source[0]["audio_filepath"], part(sound, 1, 1))
        with pytest.raises(fio.DataError, match="sample 1.*checksum does not match"):
            source[1]
    assert capfd.readouterr().err == ""
    assert fastio("verify", packed).status == 1


def test_the_commands_count_and_unpack_a_recording_once(sound, tmp_path):
    path = manifest(tmp_path, "a.flac", data := encoded(sound, "FLAC"))
    source = fio.Manifest(path, fields={"audio_filepath": F.Audio})
    fio.pack(source, packed := tmp_path / "a.fio")
    assert "all good" in fastio("verify", packed).out and "all good" in fastio("verify", path).out
    share = len(data) / packed.stat().st_size
    assert f"({share:.1%})" in fastio("info", packed).out
    assert fastio("unpack", packed, tmp_path / "out").status == 0
    assert [file.read_bytes() for file in (tmp_path / "out").rglob("*.flac")] == [data]
    assert_all_equal(sounds_of(tmp_path / "out" / "samples.jsonl"), sounds_of(path))


def test_whole_sounds_are_not_appended_to_cut_ones(sound, tmp_path):
    path = manifest(tmp_path, "a.wav", encoded(sound))
    fio.pack(path, tmp_path / "set", shard_size=4)
    with pytest.raises(fio.UsageError, match="`offset` and `duration` cut"):
        fio.pack(fio.Manifest(path, cut=False), tmp_path / "set", shard_size=4, append=True)


def test_the_golden_pack_of_stretches():
    """It was packed from a WAV file of the levels 0 to 7999 at 8 kHz, and the times below."""
    path, times = GOLDEN / "stretches-v1.fio", [(0.25, 0.5), (0.5, np.inf), (0, 0.125)]
    levels = np.arange(8000, dtype=np.float32) / 32768
    expected = [levels[2000:6000], levels[4000:], levels[:1000]]
    assert_all_equal(sounds_of(path, "audio"), expected)
    file = SpecFile(path)
    assert struct.unpack_from("<I", file.data, 12) == (1,)
    assert [(row["audio/start"], row["audio/duration"]) for row in file.rows] == times
    assert [row["audio/axis0"] for row in file.rows] == [4000, 4000, 1000]
    assert {sample["audio"] for sample in file.samples} == {encoded(levels, rate=8000)}
