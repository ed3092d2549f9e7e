"""Small dumps, and the forms in which they are published."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import recordreaders

JOB = {"record": "r", "fields": {"v": "."}}


def dump(values):
    return ("<d>" + "".join(f"<r>{value}</r>\n" for value in values) + "</d>").encode()


def numbers(count, start=0):
    """Values that do not compress to nothing."""
    return [f"{number} {number * 2654435761 % 2**32:x}" for number in range(start, start + count)]


def values(inputs, **options):
    return recordreaders.read(inputs, **JOB, **options).read_all()["v"].to_pylist()


def zstd(data):
    import pyarrow as pa

    return pa.compress(data, "zstd", asbytes=True)


CODECS = {
    "gzip": lambda data: gzip.compress(data, 1),
    "bzip2": lambda data: bz2.compress(data, 1),
    "xz": lambda data: lzma.compress(data, preset=0),
    "zstd": zstd,
}


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def tarred(members):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def seven_zipped(members, filters=None, **options):
    import py7zr

    filters = filters or [{"id": py7zr.FILTER_LZMA2, "preset": 0}]
    with py7zr.SevenZipFile(packed := io.BytesIO(), "w", filters=filters, **options) as archive:
        for name, content in members.items():
            archive.writestr(content, name)
    return packed.getvalue()


ARCHIVES = {
    "zip": zipped,
    "tar": tarred,
    "tar.gz": lambda members: CODECS["gzip"](tarred(members)),
    "tar.bz2": lambda members: CODECS["bzip2"](tarred(members)),
    "7z": seven_zipped,
}
