import io
import tarfile
import zipfile

import inflate64
import py7zr
import pytest
from support.packing import ARCHIVES, CODECS, JOB, dump, numbers, seven_zipped, tarred, values, zipped

import recordreaders
from recordreaders.errors import StorageError

each_kind = pytest.mark.parametrize("kind", ARCHIVES)
MANY = numbers(100_000)


@each_kind
@pytest.mark.parametrize("split_size", [None, 200_000])
def test_small_and_large_members_in_order(kind, split_size, write, tmp_path):
    members = {
        "README": b"not XML",
        "z.xml": dump("a"),
        "in/large.xml": dump(MANY),
        "in/packed.xml.gz": CODECS["gzip"](dump("b")),
        "__MACOSX/._z.xml": b"\0\5",
        "last.XML": dump(MANY),
        "notes.txt": b"not XML",
    }
    path = write(ARCHIVES[kind](members), "archive")
    assert values(path, split_size=split_size) == ["a", *MANY, "b", *MANY]
    summary = recordreaders.extract(path, tmp_path / "out.parquet", split_size=split_size, **JOB)
    assert summary.sources == 4
    assert summary.changes == {f"{what} files passed over": 1 for what in ("other", "hidden", "*.txt")}


@each_kind
def test_on_a_stream_and_with_a_pattern(kind):
    packed = ARCHIVES[kind]({"a/Posts.xml": dump("1"), "a/Users.xml": dump("2"), "b/Users.dat": dump("3")})
    assert values(io.BytesIO(packed), pattern="Users.*") == ["2", "3"]
    assert values(io.BytesIO(packed), pattern="a/*") == ["1", "2"]
    with pytest.raises(StorageError, match=r'matches "Votes.xml".*Posts.xml'):
        values(io.BytesIO(packed), pattern="Votes.xml")


@each_kind
def test_archives_in_an_archive(kind, write):
    inner = {"one.zip": zipped({"a.xml": dump("1")}), "pictures.zip": zipped({"a.png": b"?"})}
    path = write(ARCHIVES[kind](inner | {"two.tar": tarred({"b.xml": dump("2")})}))
    found = recordreaders.records(path, record="r")
    assert [(one.source, one.member) for one in found] == [(str(path), "one.zip/a.xml"), (str(path), "two.tar/b.xml")]


@each_kind
def test_dtd_in_the_archive_or_beside_it(kind, write):
    document = b'<!DOCTYPE r SYSTEM "r.dtd"><r>&e;</r>'
    write('<!ENTITY e "outside">', "r.dtd")
    members = {"in/r.dtd": b'<!ENTITY e "inside">', "in/a.xml": document, "other/b.xml": document}
    assert values(write(ARCHIVES[kind](members))) == ["inside", "outside"]


@each_kind
def test_error_names_the_member(kind, write):
    with pytest.raises(recordreaders.Error, match=r"input\.xml \(b\.xml\), line 1"):
        values(write(ARCHIVES[kind]({"a.xml": dump("1"), "b.xml": b"<r>&</r>"})))
    with pytest.raises(StorageError, match=r"\(b\.xml\) is empty"):
        values(write(ARCHIVES[kind]({"a.xml": dump("1"), "b.xml": b""})))


@each_kind
def test_cut_off_is_never_a_short_result(kind):
    packed = ARCHIVES[kind]({f"{number}.xml": dump([number]) for number in range(3)})
    end = 3 * 1024 + 512 if kind == "tar" else len(packed)
    for length in {*range(512 if kind == "tar" else 16, end, 32 if kind == "tar" else 7), end - 1}:
        with pytest.raises(StorageError, match="damaged or cut off"):
            values(io.BytesIO(packed[:length]), workers=1)


@pytest.mark.parametrize("kind", ["zip", "tar.gz", "7z"])
def test_damaged_member(kind, write):
    packed = bytearray(ARCHIVES[kind]({"a.xml": dump(numbers(2000))}))
    packed[len(packed) // 2] ^= 1
    with pytest.raises(StorageError, match="damaged"):
        values(write(bytes(packed)))


def test_tar_with_a_damaged_header(write):
    packed = bytearray(tarred({"a.xml": dump("1"), "b.xml": dump("2")}))
    packed[1024 + 2] ^= 1
    with pytest.raises(StorageError, match="no valid header at byte 1,024"):
        values(write(bytes(packed)))


def test_tars_that_were_joined_and_long_names(write):
    assert values(write(tarred({"./a.xml": dump("1")}) + tarred({"é" * 200 + ".xml": dump("2")}))) == ["1", "2"]


def test_link_in_a_tar_is_counted(write, tmp_path):
    link = tarfile.TarInfo("b.xml")
    link.type, link.linkname = tarfile.SYMTYPE, "a.xml"
    summary = recordreaders.extract(write(link.tobuf() + tarred({"a.xml": dump("1")})), tmp_path / "out.tsv", **JOB)
    assert (summary.written, summary.changes) == (1, {"linked files passed over": 1})


def test_zip_that_is_cut_off_after_a_zip_in_it(write):
    packed = zipped({"a.xml": dump("1"), "b.zip": zipped({"b.xml": dump("2")})}, zipfile.ZIP_STORED)
    with pytest.raises(StorageError, match="damaged"):
        values(write(packed[: packed.index(b"PK\5\6") + 30]))


@pytest.mark.parametrize("kind", ["zip", "7z"])
def test_only_member_is_read_whatever_its_name(kind, write):
    assert values(write(ARCHIVES[kind]({"export": dump("1")}))) == ["1"]


@pytest.mark.parametrize("method", ["LZMA", "BZIP2", "DEFLATE", "COPY", "PPMD", "ZSTD"])
def test_7z_methods(method, write):
    filters = [{"id": getattr(py7zr, f"FILTER_{method}")} | ({"preset": 0} if method == "LZMA" else {})]
    assert values(write(seven_zipped({"a.xml": dump(MANY), "b.xml": dump("1")}, filters))) == [*MANY, "1"]


@pytest.mark.parametrize("hides_names", [False, True])
def test_encrypted_7z(hides_names, write):
    filters = [{"id": py7zr.FILTER_LZMA2}, {"id": py7zr.FILTER_CRYPTO_AES256_SHA256}]
    packed = seven_zipped({"a.xml": dump("1")}, filters, password="word", header_encryption=hides_names)
    with pytest.raises(StorageError, match="encrypted"):
        values(write(packed))


def test_zip_as_windows_writes_large_files(write):
    text, deflater = dump(MANY), inflate64.Deflater()
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("a.xml", deflater.deflate(text) + deflater.flush())
        entry = archive.getinfo("a.xml")
        entry.compress_type, entry.file_size, entry.CRC = 9, len(text), zipfile.crc32(text)
    assert values(write(packed.getvalue())) == MANY
    with pytest.raises(StorageError, match="damaged"):
        values(write(packed.getvalue()[:5000] + b"?" + packed.getvalue()[5001:]))


def test_inner_archive_without_xml_is_told(write, caplog):
    pictures = {"pictures.zip": zipped({"a.png": b"?"})}
    assert values(write(tarred({"a.xml": dump("1")} | pictures))) == ["1"]
    assert "*.png files passed over (1)" in caplog.text
    with pytest.raises(StorageError, match="named like XML"):
        values(write(tarred(pictures)))
