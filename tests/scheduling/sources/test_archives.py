import gzip
import io

import pytest

from scheduling.engine.errors import InputError
from scheduling.sources.files import archives
from scheduling.sources.files.dumps import Dump
from tests.support import builders as b
from tests.support.archives import tar, zip_of

MIB = 2**20
BUNDLE = {
    "./bundle/cluster-resources/nodes.json": b.dump_text(b.nodes("a", 2)),
    "./bundle/cluster-resources/pods/shop.json.gz": gzip.compress(b.dump_text(b.pod("web", on="a-1")).encode()),
    "./bundle/cluster-resources/pods/logs/web.log": b.dump_text(b.node("only-logged")),
    "./bundle/cluster-resources/._nodes.json": b"\0\5\26\7",
    "./bundle/version.yaml": "version: 1",
}
FORMATS = pytest.mark.parametrize("pack", [tar, zip_of, lambda files: tar(files, "w")])


def read(data, limit=1024 * MIB):
    return Dump(limit).add_files([("bundle", io.BytesIO(data))])


@FORMATS
def test_an_archive_reads_as_its_folder_does(pack, tmp_path):
    for path, contents in BUNDLE.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(contents.encode() if isinstance(contents, str) else contents)
    (tmp_path / "packed").write_bytes(pack(BUNDLE))
    folder, archive = (Dump().add_paths([str(tmp_path / name)]) for name in ("bundle", "packed"))
    assert list(archive.objects.nodes) == ["a-1", "a-2"]
    assert (archive.objects, archive.facts(), archive.summary()) == (folder.objects, folder.facts(), folder.summary())


@FORMATS
def test_a_broken_file_in_it_is_named(pack):
    with pytest.raises(InputError, match=r"Cannot use bundle/a/nodes\.json: it is cut short"):
        read(pack({"a/nodes.json": '{"items": [{"kind": "No'}))


def test_one_that_is_cut_short_is_refused_even_between_two_files():
    plain = tar({"nodes.json": "{}", "pods.json": "{}"}, "w")
    for data in (plain[:1024], plain[:513], tar(BUNDLE)[:-30], zip_of(BUNDLE)[:-30]):
        with pytest.raises(InputError, match="damaged or cut short"):
            read(data)


@FORMATS
def test_the_limits_hold_for_all_its_files_together(pack, monkeypatch):
    with pytest.raises(InputError, match="more than 1 MiB"):
        read(pack({f"{number}.log": bytes(MIB // 2) for number in range(3)}), MIB)
    with pytest.raises(InputError, match="more than 1 MiB"):
        read(pack({f"{number}.json.gz": gzip.compress(b" " * (MIB // 2)) for number in range(3)}), MIB)
    monkeypatch.setattr(archives, "MOST_IN_AN_ARCHIVE", 4)
    with pytest.raises(InputError, match="more than 4 files"):
        read(pack(BUNDLE))


def test_a_zip_that_swells_too_much_is_refused():
    with pytest.raises(InputError, match="400 times its size"):
        read(zip_of(dict.fromkeys("abcde", bytes(24 * MIB))))


def test_a_file_in_it_that_is_not_utf8_is_named():
    with pytest.raises(InputError, match=r"Cannot use bundle/nodes\.json: .*UTF-8"):
        read(tar({"nodes.json": b'{"kind": "List", "items": [{"metadata": {"name": "\xff"}}]}'}))
