"""hf:// URLs, on an imitation of the Hub."""

import io
import pickle
import tarfile
import warnings

import pytest

import pyfastio as fio
from hugging import offline
from imitation_hub import ImitationHub
from loading import snapshot
from packs import fastio
from photos import encode, photo, pillow_rgb

D, huggingface_hub = offline("datasets"), offline("huggingface_hub")
pytest.importorskip("aiohttp")
NAME, ROOT = "owner/pets", "hf://datasets/owner/pets"
JPEG = encode(photo(16, 16))


def parquet(*numbers):
    columns = {"image": [{"bytes": JPEG, "path": None}] * len(numbers), "n": list(numbers)}
    features = D.Features(image=D.Image(), n=D.Value("int64"))
    D.Dataset.from_dict(columns, features).to_parquet(file := io.BytesIO())
    return file.getvalue()


TRAIN = {
    "README.md": b"# Pets",
    **{f"data/train-0000{n}-of-00004.parquet": parquet(2 * n, 2 * n + 1) for n in range(4)},
}
SPLITS = TRAIN | {"data/test-00000-of-00001.parquet": parquet(100)}


@pytest.fixture
def hub(monkeypatch, user_cache):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr("pyfastio._storage.remote.client.FIRST_BACKOFF_SECONDS", 0.001)
    with ImitationHub() as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.endpoint)
        hub.push(NAME, TRAIN)
        yield hub


def numbers(source, opener=fio.open, **options):
    with opener(source, storage_options=options) as opened:
        samples = list(opened)
    assert all((sample["image"] == pillow_rgb(JPEG)).all() for sample in samples)
    return [sample["n"] for sample in samples]


def test_the_hubs_own_client_reads_the_imitation(hub, tmp_path):
    api = huggingface_hub.HfApi(endpoint=hub.endpoint, token=False)
    assert api.list_repo_files(NAME, repo_type="dataset") == sorted(TRAIN)
    files = huggingface_hub.HfFileSystem(endpoint=hub.endpoint, token=False)
    for path, data in TRAIN.items():
        assert files.cat_file(f"datasets/{NAME}/{path}", 2, 6) == data[2:6]
        local = api.hf_hub_download(NAME, path, repo_type="dataset", local_dir=tmp_path)
        assert (tmp_path / local).read_bytes() == data
    hub.push("owner/gated", TRAIN, access="gated")
    with pytest.raises(huggingface_hub.errors.GatedRepoError):
        api.hf_hub_download("owner/gated", "README.md", repo_type="dataset", cache_dir=tmp_path)
    with pytest.raises(huggingface_hub.errors.RepositoryNotFoundError):
        api.dataset_info("owner/absent")
    with pytest.raises(huggingface_hub.errors.RevisionNotFoundError):
        api.dataset_info(NAME, revision="absent")


@pytest.mark.parametrize("opener", [fio.open, fio.Parquet])
@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("", range(8)),
        ("/", range(8)),
        ("/data", range(8)),
        ("/data/train-*", range(8)),
        ("/**/*.parquet", range(8)),
        ("/data/train-0000{1,3}-of-00004.parquet", [2, 3, 6, 7]),
        ("@main/data/train-00002-of-00004.parquet", [4, 5]),
    ],
)
def test_a_repository_a_folder_a_glob_or_a_file(hub, opener, path, expected):
    assert numbers(ROOT + path, opener) == list(expected)


def test_a_readmes_figures_are_not_the_dataset(hub):
    hub.push(NAME, {"a.jpg": JPEG, "b.jpg": JPEG, "data/train.parquet": parquet(5)})
    assert numbers(ROOT) == [5]


def test_revisions(hub):
    first = hub.push(NAME, {"a b#%.parquet": parquet(1)}, "v1")
    hub.push(NAME, {"default/train/0000.parquet": parquet(2)}, "refs/convert/parquet")
    hub.push(NAME, {"a.parquet": parquet(3)}, "refs/pr/7")
    hub.push(NAME, {"a.parquet": parquet(4)}, "new/idea")
    spellings = {
        "v1": 1,
        first: 1,
        "refs/convert/parquet/default/train": 2,
        "refs%2Fconvert%2Fparquet": 2,
        "~parquet/default": 2,
        "refs/pr/7/a.parquet": 3,
        "new%2Fidea": 4,
    }
    assert {each: numbers(f"{ROOT}@{each}")[0] for each in spellings} == spellings


def test_a_push_reaches_neither_an_open_source_nor_its_workers(hub):
    with fio.open(ROOT) as source:
        hub.push(NAME, {path: parquet(-1, -1) for path in TRAIN})
        hub.signature = "renewed"
        with pickle.loads(pickle.dumps(source)) as copy:
            assert [sample["n"] for sample in [*source, *copy]] == [*range(8), *range(8)]
    assert set(numbers(ROOT)) == {-1}


def test_the_hub_is_asked_once_for_each_file(hub):
    with fio.Loader(ROOT, 2, shuffle=True) as loader:
        assert len(snapshot(loader)) == len(snapshot(loader)) == 4
    resolved = [path for path, _ in hub.requests if path.endswith(".parquet")]
    assert len(resolved) == 4 < len(hub.cdn_requests)


def test_absent_indexes_do_not_cost_a_request_each(hub, monkeypatch):
    monkeypatch.setattr("pyfastio._storage.remote.services.hub.Hub.concurrency", 2)
    hub.push(NAME, dict.fromkeys((f"{n}.parquet" for n in range(24)), parquet(1)))
    hub.page_size = 100
    assert numbers(ROOT) == [1] * 24
    assert sum(".fastio/" in path for path, _ in hub.requests) <= 10


@pytest.mark.parametrize("access", ["private", "gated"])
def test_a_token_goes_to_the_hub_alone(hub, access, monkeypatch):
    hub.push(NAME, TRAIN, access=access)
    with pytest.raises(fio.DataError, match=f"{NAME}.* {access}.*HF_TOKEN"):
        fio.open(ROOT)
    with pytest.raises(fio.DataError, match="does not accept the token") as refusal:
        numbers(ROOT, token="hf_wrong")
    assert "hf_wrong" not in str(refusal.value)
    monkeypatch.setenv("HF_ENDPOINT", hub.endpoint + "/elsewhere")
    assert len(numbers(ROOT, token=hub.TOKEN, endpoint=hub.endpoint)) == 8
    monkeypatch.setenv("HF_TOKEN", hub.TOKEN)
    assert len(numbers(ROOT, endpoint=hub.endpoint + "/")) == 8
    with pytest.raises(fio.DataError, match=access):
        numbers(ROOT, endpoint=hub.endpoint, token=False)
    assert {token for _, token in hub.cdn_requests} == {None}


@pytest.mark.parametrize(
    ("url", "error", "cause"),
    [
        ("hf://datasets/owner/absent", fio.DataError, "owner/absent: the Hub has no dataset"),
        (f"{ROOT}@v9", fio.DataError, "no revision 'v9'"),
        (f"{ROOT}/data/absent.parquet", fio.DataError, "absent.parquet"),
        (f"{ROOT}/absent/*.parquet", fio.DataError, "found no .*absent/"),
        ("hf://owner/pets", fio.UsageError, "hf://datasets/OWNER/NAME"),
        ("hf://datasets/pets", fio.UsageError, "hf://datasets/OWNER/NAME"),
    ],
)
def test_what_is_missing_is_named(hub, url, error, cause):
    with pytest.raises(error, match=cause):
        fio.open(url)


def test_offline_mode_is_obeyed(hub, monkeypatch, request):
    # Before 1.0, the library reads the setting as it makes a session, and keeps its sessions.
    if forget_sessions := getattr(huggingface_hub.utils, "reset_sessions", None):
        forget_sessions()
        request.addfinalizer(forget_sessions)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(fio.DataError, match="HF_HUB_OFFLINE is set"):
        fio.open(ROOT)
    assert hub.requests == []


def test_worker_processes_read_with_the_token(hub):
    hub.push(NAME, TRAIN, access="gated")
    with fio.open(ROOT, storage_options={"token": hub.TOKEN}) as source:
        with fio.Loader(source, 8, processes=1) as loader:
            assert [batch["n"].tolist() for batch in loader] == [list(range(8))]


def test_an_unknown_option_is_refused(hub):
    with pytest.raises(fio.UsageError, match="revision"):
        numbers(ROOT, revision="v1")


@pytest.mark.parametrize(
    ("names", "choice"),
    [
        (list(SPLITS)[1:], "data/train-*"),
        (["data/a-00000-of-00001.parquet", "data/b-00000-of-00001.parquet"], "data/a-*"),
        (["test/0.parquet", "train/0.parquet"], "train/*"),
        (["pets_val.parquet", "pets_train.parquet"], "pets_train*"),
        (["de/train-00000-of-00001.parquet", "en/train-00000-of-00001.parquet"], "de/train-*"),
    ],
)
def test_splits_are_not_joined_in_silence(hub, names, choice):
    hub.push(NAME, {name: parquet(place) for place, name in enumerate(names)})
    for opener in (fio.open, fio.Parquet):
        with pytest.warns(UserWarning, match="read as one dataset") as caught:
            opener(ROOT).close()
        assert [f"'{ROOT}/{choice}'" in str(each.message) for each in caught] == [True]
    with warnings.catch_warnings(action="error"):
        assert 0 < len(numbers(f"{ROOT}/{choice}")) < len(names) * 2
        assert len(numbers([f"{ROOT}/{name}" for name in names], fio.Parquet)) == len(names)


def test_a_glob_over_splits_gets_a_warning(hub):
    hub.push(NAME, SPLITS)
    with pytest.warns(UserWarning, match="the splits test, train"):
        assert len(numbers(f"{ROOT}/data/*.parquet")) == 9


def test_a_busy_hub_is_asked_again(hub, monkeypatch):
    monkeypatch.setattr("pyfastio._storage.remote.services.hub._PAGE", 2)
    hub.page_size, seen = 100, set()
    busy = 429, {"RateLimit": '"api";r=0;t=0'}, b""
    hub.fault = lambda path: None if path in seen else seen.add(path) or busy
    assert numbers(ROOT) == list(range(8))
    hub.fault = lambda path: (429, {"RateLimit": '"api";r=0;t=9999'}, b"")
    with pytest.raises(fio.DataError, match="429.*9999 s"):
        fio.open(ROOT)


def test_tars_and_packs(hub, tmp_path):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as tar:
        for name, data in {"a.jpg": JPEG, "a.cls": b"7"}.items():
            (member := tarfile.TarInfo(name)).size = len(data)
            tar.addfile(member, io.BytesIO(data))
    fio.pack([{"n": n} for n in range(5)], tmp_path / "set", shard_size=2)
    files = {f"set/{path.name}": path.read_bytes() for path in (tmp_path / "set").iterdir()}
    hub.push(NAME, files | {"shards/0.tar": file.getvalue(), "shards/1.tar": file.getvalue()})
    for path in ("shards", "shards/*.tar", "shards/{0..1}.tar"):
        with fio.open(f"{ROOT}/{path}") as shards:
            assert [sample["cls"] for sample in shards] == [7, 7]
    hub.push("owner/tars", dict.fromkeys(("train/0.tar", "test/0.tar"), file.getvalue()))
    with pytest.warns(UserWarning, match="the splits test, train"):
        fio.open("hf://datasets/owner/tars").close()
    with fio.open(f"{ROOT}/set") as packed, fio.open(f"{ROOT}/{max(files, key=len)}") as shard:
        assert [sample["n"] for sample in packed] == list(range(5))
        assert len(shard) in (1, 2)


def test_the_command_and_pack_take_a_repository(hub, tmp_path):
    assert "8" in (info := fastio("info", ROOT)).out and info.status == 0
    assert fastio("pack", ROOT, tmp_path / "a.fio").status == 0
    with fio.open(tmp_path / "a.fio") as packed:
        assert [sample["n"] for sample in packed] == list(range(8))
