"""Opening a packed file or a set at a URL."""

from contextlib import ExitStack, suppress

from ..._base.errors import DataError
from ..._base.urls import joined, split_url, title_of
from ..._storage.remote import DOWNLOADS
from ..._storage.remote.client import Client
from ..._storage.remote.failures import MissingError, RefusedError
from ..._storage.remote.store import RemoteStore
from ..._storage.remote.volume import RemoteVolume
from ..._storage.store import Store
from ..._storage.volume import Entry, Request
from ..finding import Access
from .file import PackedFile
from .layout import ENDING_SIZE, MAGIC, SUMMARY
from .set import ShardedSet, check_present
from .set_index import SET_INDEX, SetIndex, check_index_size


def _digest_of(file: Store) -> int:
    ending = file.read_bytes(file.size - ENDING_SIZE, ENDING_SIZE)
    return int(SUMMARY.unpack_from(ending.data)[-1])


def _read_index(client: Client, url: str) -> SetIndex:
    title, index_url = title_of(url), joined(url, SET_INDEX)
    if not (size := client.size(index_url)):
        raise DataError(f"cannot open {title}: its {SET_INDEX} has 0 bytes")
    check_index_size(size, title)
    request = Request(Entry(index_url, size), 0, size)
    for _ in range(DOWNLOADS - 1):
        (text,) = client.read([request])
        with suppress(DataError):  # It may have been damaged on its way.
            return SetIndex.from_json(bytes(text), title)
    return SetIndex.from_json(bytes(client.read([request])[0]), title)


def _open_set(volume: RemoteVolume, url: str, index: SetIndex) -> ShardedSet:
    # The digests guard packed data, so it needs no versions, which differ between replicas.
    objects = [Entry(joined(url, shard.name), shard.size) for shard in index.shards]
    if (listed := volume.files_in(url)) is not None:
        sizes = {file.path: file.size for file in listed}
        check_present(title_of(url), index.shards, [sizes.get(file.path) for file in objects])
    store = RemoteStore(volume.client, url, objects, volume.disk_cache, _digest_of)
    return ShardedSet(store, index)


def _starts_as_packed(client: Client, file: Entry) -> bool:
    return bytes(client.read([Request(file, 0, min(file.size, len(MAGIC)))])[0]) == MAGIC


def _open_file_or_set(volume: RemoteVolume, url: str) -> PackedFile:
    client = volume.client
    place, query = split_url(url)
    if place.endswith(f"/{SET_INDEX}"):
        url = place.removesuffix(SET_INDEX) + query
        return _open_set(volume, url, _read_index(client, url))
    try:
        file = Entry(url, client.size(url))
    except RefusedError as refusal:
        try:
            index = _read_index(client, url)
        except RefusedError as error:
            # The index is named only if it was refused for a reason of its own.
            no_news = type(error) in (MissingError, type(refusal))
            raise refusal if no_news else error from None
        return _open_set(volume, url, index)
    if not place.endswith(".fio") and not _starts_as_packed(client, file):
        with suppress(DataError):  # A server may answer for a folder with any page.
            return _open_set(volume, url, _read_index(client, url))
    return PackedFile(RemoteStore(client, url, [file], volume.disk_cache, _digest_of))


def open_url(url: str, access: Access) -> PackedFile:
    """Raises MissingError if there is neither a file nor a set."""
    volume = RemoteVolume(url, *access)
    with ExitStack() as on_failure:
        on_failure.callback(volume.close)
        source = _open_file_or_set(volume, url)
        on_failure.pop_all()
    return source
