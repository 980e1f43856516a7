"""The files of a tar or zip archive, such as a support bundle. Nothing is written to disk."""

import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple
lazy import tarfile
lazy import zipfile
lazy import zlib

from scheduling.engine.errors import InputError
from scheduling.sources.files.streams import check_ratio, check_size
from scheduling.sources.limits import MOST_IN_AN_ARCHIVE

_ZIP_START = re.compile(rb"PK\x03\x04|PK\x05\x06")
_TAR_START = re.compile(rb".{257}ustar(\x0000|  \x00)", re.DOTALL)
_ZIP_ENTRY = b"PK\x01\x02"
_ENCRYPTED = 1  # a flag of a zip's entry
_DAMAGED = "the archive is damaged or cut short"


class _Member(NamedTuple):
    path: PurePosixPath
    size: int
    read: Callable[[], bytes]


def is_archive(data: bytes) -> bool:
    return bool(_ZIP_START.match(data) or _TAR_START.match(data))


def files_in_archive(data: bytes, zipped_size: int, limit: int) -> Iterator[tuple[PurePosixPath, bytes]]:
    """In a folder's order, and without the hidden ones. Too much is refused before any is read."""
    try:
        members = _zip_members(data) if _ZIP_START.match(data) else _tar_members(data)
        check_unpacked(sum(member.size for member in members), zipped_size, limit)
        for member in sorted(members, key=lambda member: member.path):
            if not any(part.startswith(".") and part != ".." for part in member.path.parts):
                yield member.path, member.read()
    except InputError:
        raise
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
        raise InputError(_DAMAGED) from error


def check_unpacked(size: int, zipped_size: int, limit: int) -> None:
    check_size(size, limit)
    check_ratio(size, zipped_size)


def _check_count(number: int) -> None:
    if number > MOST_IN_AN_ARCHIVE:
        raise InputError(f"it holds more than {MOST_IN_AN_ARCHIVE:,} files, which is the limit")


def _tar_members(data: bytes) -> list[_Member]:
    """Links are left out: what they lead to is in the archive too, or is no part of it."""
    archive = tarfile.TarFile(fileobj=io.BytesIO(data), errors="replace")
    entries = list(islice(archive, MOST_IN_AN_ARCHIVE + 1))
    _check_count(len(entries))
    # tarfile takes a missing or garbled header for the end, which is really marked by zeros.
    rest = len(data) - archive.offset
    if rest < tarfile.BLOCKSIZE or data.count(0, archive.offset) != rest:
        raise InputError(_DAMAGED)

    def read(entry: tarfile.TarInfo) -> bytes:
        stream = archive.extractfile(entry)
        assert stream
        return stream.read()

    return [_Member(PurePosixPath(entry.name), entry.size, partial(read, entry)) for entry in entries if entry.isfile()]


def _zip_members(data: bytes) -> list[_Member]:
    # Counted first, since zipfile lists them all as it opens.
    _check_count(data.count(_ZIP_ENTRY))
    archive = zipfile.ZipFile(io.BytesIO(data))

    def read(entry: zipfile.ZipInfo) -> bytes:
        if entry.flag_bits & _ENCRYPTED:
            raise InputError("the archive has a password")
        # Only with these does zipfile stop at the size that the entry declares.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError("the archive is not compressed with Deflate, as zip files usually are")
        with archive.open(entry) as stream:
            return stream.read(entry.file_size)

    files = [entry for entry in archive.infolist() if not entry.is_dir()]
    return [_Member(PurePosixPath(entry.filename), entry.file_size, partial(read, entry)) for entry in files]
