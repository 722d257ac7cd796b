"""The lists of speech corpora, as they are published."""

import csv
import re

import numpy as np
import pytest
import soundfile

import pyfastio as fio
from packs import put
from pyfastio import fields as F

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
RATE = 8000
SAID = ['"Printing, in the only sense', 'with which we are, at present"', '"1455"']


def sound(seed):
    return np.random.default_rng(seed).integers(-9999, 9999, RATE).astype("float32") / 32768


def record(folder, names):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, (sound(seed) * 32768).astype("int16"), RATE)


def column(source, name):
    return [sample[name] for sample in source]


def has_sounds(source, seeds):
    return np.array_equal(column(source, "audio"), list(map(sound, seeds)))


def advised(path, **options):
    with pytest.raises(fio.DataError, match="root=") as caught:
        fio.Manifest(path, **options)
    return eval(re.search(r"fio\.Manifest\(.*", str(caught.value))[0])


def test_ljspeech(tmp_path):
    ids = [f"LJ001-000{n}" for n in range(3)]
    record(tmp_path, [f"wavs/{key}.wav" for key in ids])
    lines = "".join(f"{key}|{text}|{text.lower()}\n" for key, text in zip(ids, SAID, strict=True))
    path = put(tmp_path, {"metadata.csv": lines.encode()}) / "metadata.csv"
    assert list(fio.open(path).fields) == ["id", "audio", "text", "normalized_text"]
    in_order = {"audio": F.Audio, "text": F.Text, "spoken": F.Text}
    for source in (
        fio.open(path),
        fio.open(path, fields={"text": F.Text, "audio": F.Audio}),
        fio.Manifest(path, root=tmp_path / "wavs"),
        advised(path, fields=in_order),
        advised(path, fields=in_order, header=False, delimiter="|"),
    ):
        assert has_sounds(source, range(3)) and column(source, "text") == SAID


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_part_of_ljspeech_that_was_saved_again_as_csv(tmp_path, quoting):
    rows = [(f"LJ001-000{number}", text, text) for number, text in enumerate(SAID)]
    record(tmp_path, [f"wavs/{row[0]}.wav" for row in rows])
    with open(tmp_path / "train.csv", "w", newline="") as file:
        csv.writer(file, delimiter="|", quoting=quoting).writerows(rows)
    source = fio.open(tmp_path / "train.csv")
    assert column(source, "text") == SAID and has_sounds(source, range(3))


def test_a_short_row_of_ljspeech_is_shown_as_it_is_written(tmp_path):
    put(tmp_path, {"metadata.csv": b"LJ001-0001|a|a\nLJ001-0002|b\n"})
    with pytest.raises(fio.DataError, match=r"line 2: it has 2 cell.* has 3: 'LJ001-0002\|b'"):
        fio.open(tmp_path / "metadata.csv")


def test_a_corpus_in_ljspeechs_layout(tmp_path):
    record(tmp_path, ["wavs/1.wav", "wavs/2.wav"])
    source = fio.open(put(tmp_path, {"train.txt": b"2|Hello there.\n1|Bye.\n"}) / "train.txt")
    assert has_sounds(source, [1, 0]) and column(source, "text") == ["Hello there.", "Bye."]


def test_librispeech(tmp_path):
    record(
        tmp_path, ["19/198/19-198-0000.flac", "19/198/19-198-0001.flac", "26/49/26-49-0000.flac"]
    )
    chapter = b"19-198-0000 NORTHANGER ABBEY\n19-198-0001 IT'S A WORK\n"
    put(
        tmp_path,
        {"19/198/19-198.trans.txt": chapter, "all.trans.txt": chapter + b"26-49-0000 NO\n"},
    )
    source = fio.open(tmp_path / "19/198/19-198.trans.txt")
    assert has_sounds(source, [0, 1])
    assert column(source, "text") == ["NORTHANGER ABBEY", "IT'S A WORK"]
    assert has_sounds(fio.open(tmp_path / "all.trans.txt"), range(3))


@pytest.fixture
def kaldi(tmp_path):
    record(tmp_path, ["audio/a.wav", "audio/b c.flac"])

    def folder(**lists):
        files = {name.replace("_", "."): text.encode() for name, text in lists.items()}
        return put(tmp_path / "data/train", files)

    return folder


@pytest.mark.parametrize("name", ["wav.scp", "text", "utt2spk"])
def test_each_list_of_kaldi_gives_the_whole_folder(kaldi, tmp_path, name):
    sounds = f"u1 {tmp_path}/audio/a.wav\nu2 flac -c -d -s '{tmp_path}/audio/b c.flac' |\n"
    folder = kaldi(wav_scp=sounds, text='u2\t"so, it.wav\nu1 # 1\n', utt2spk="u1 7\nu2 8\n")
    samples = sorted(fio.open(folder / name), key=lambda sample: sample["id"])
    assert has_sounds(samples, [0, 1])
    assert column(samples, "text") == ["# 1", '"so, it.wav']
    assert column(samples, "speaker") == ["7", "8"]


def test_kaldis_folder_names_the_call_that_reads_it(kaldi, tmp_path):
    with pytest.raises(fio.DataError, match="Kaldi") as caught:
        fio.open(kaldi(wav_scp=f"u1 {tmp_path}/audio/a.wav\n", text="u1 so\n"))
    assert has_sounds(eval(re.search(r"fio\.Manifest\(.*", str(caught.value))[0]), [0])


def test_kaldis_columns_match_in_any_case(kaldi, tmp_path):
    folder = kaldi(wav_scp=f"u1 {tmp_path}/audio/a.wav\n")
    source = fio.Manifest(folder / "wav.scp", fields={"Audio": F.Audio})
    assert np.array_equal(source[0]["Audio"], sound(0))


def test_kaldis_segments_are_cut_out(kaldi):
    segments = "u1 r1 0.1 0.3\nu2 r2 0.25 0.5\nu3 r1 0.5 -1\n"
    sounds = "r1 sox audio/a.wav -t wav - |\nr2 audio/b c.flac\n"
    folder = kaldi(wav_scp=sounds, segments=segments, text="u1 a\nu2 b\nu3 c\n")
    expected = [sound(0)[800:2400], sound(1)[2000:4000], sound(0)[4000:]]
    for options in ({}, {"fields": {"audio": F.Audio, "text": F.Text}}):
        source = advised(folder / "wav.scp", **options)
        assert list(map(list, column(source, "audio"))) == list(map(list, expected))
        assert column(source, "text") == ["a", "b", "c"]


def test_a_wav_scp_by_itself_keeps_its_columns_in_order(kaldi, tmp_path):
    path = kaldi(wav_scp="u1 audio/a.wav\n") / "wav.scp"
    source = fio.Manifest(path, root=tmp_path, fields={"key": F.Text, "audio": F.Audio})
    assert source[0]["key"] == "u1" and has_sounds(source, [0])
    assert list(fio.Manifest(path, root=tmp_path, header=False).fields) == ["label", "audio"]


@pytest.mark.parametrize(
    ("lists", "cause"),
    [
        ({"wav_scp": "u1 sox audio/a.wav -t wav - speed 0.9 |\n"}, "line 1: .* piped command"),
        ({"wav_scp": "u1 sph2pipe -f wav -p -c 2 a.sph |\n"}, "piped command"),
        ({"wav_scp": "u1 wav.ark:17\n"}, "Kaldi archive"),
        ({"text": "u1 a\nu1 b\n"}, "text: line 2: the id 'u1' is on line 1 too"),
        ({"segments": "u1 u1 0.5 0.5\n"}, "segments: line 1: .*later end"),
    ],
)
def test_what_kaldi_lists_cannot_give_names_its_cause(kaldi, lists, cause):
    with pytest.raises(fio.DataError, match=cause):
        fio.open(kaldi(**{"wav_scp": "u1 audio/a.wav\n"} | lists) / "wav.scp")


def test_transcripts_load_whatever_the_commands_are(kaldi):
    folder = kaldi(wav_scp="u1 ffmpeg -i a.m4a -f wav - |\n", text="u1 a b\n")
    assert list(fio.open(folder / "text", fields={"text": F.Text})) == [{"text": "a b"}]


def test_ids_that_only_some_lists_have_are_counted(kaldi, tmp_path):
    folder = kaldi(wav_scp="u1 audio/a.wav\nu2 audio/a.wav\n", text="u1 a\nu3 b\nu4 c\n")
    with pytest.warns(UserWarning) as given:
        fio.Manifest(folder / "wav.scp", root=tmp_path)
    assert "passed over 2 id(s)" in str(given[0].message)
    assert "lacks 1 id(s), such as 'u2'" in str(given[1].message)
