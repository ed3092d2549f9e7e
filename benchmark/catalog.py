"""A shop's catalogue, in every form that the wide race reads. The scanner was not tuned on this shape."""

import shutil
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated

from benchmark import harness
from benchmark.make_dump import Faker
from recordreaders import At, StreamingJob, launch

JOB = """record = "product"
[fields]
id = { path = "@id", type = "int64" }
shop = { path = "@shop", type = "int32" }
name = "name"
price = { path = "price", type = "decimal(9,2)" }
weight = { path = "size/@weight", type = "float64" }
added = { path = "added", type = "timestamp" }
about = "about"
"""
XSLT = """<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
<xsl:template match="/*"><xsl:copy><xsl:attribute name="seen">1</xsl:attribute><xsl:copy-of select="@*|node()"/>
</xsl:copy></xsl:template></xsl:stylesheet>"""
FILES = {
    "job.toml": JOB,
    "mark.xsl": XSLT,
    "mark.py": "def process(document):\n    document.root.set('seen', '1')\n",
    "large.dtd": "".join(f'<!ENTITY e{n} "&#{200 + n};"><!ATTLIST a{n // 4} k{n} ID #IMPLIED>' for n in range(2000)),
}


@dataclass
class Product:
    id: Annotated[int, At("@id")]
    shop: Annotated[int, At("@shop")]
    name: str
    added: datetime
    tags: Annotated[list[str], At("tags/tag")]


@dataclass
class Shop:
    shop: int
    products: int


class CountProducts(StreamingJob):
    record, struct, key = "product", Product, "shop"

    def map(self, product: Product) -> Shop:
        return Shop(product.shop % 100, 1)

    def reduce(self, shop: int, shares: list[Shop]) -> Shop:
        return Shop(shop, sum(share.products for share in shares))

    combine = reduce


def product(f: Faker, n: int) -> str:
    pick = f.rng.randint
    tags = "".join(f"<tag>{f.words(1, 1)}</tag>" for _ in range(pick(0, 6)))
    offers = "".join(
        f"\t\t<g:offer seller='{f.words(1, 1)}' stock='{pick(0, 99)}'><g:note>{f.words(0, 5)}</g:note></g:offer>\n"
        for _ in range(pick(0, 4))
    )
    return (
        f'\t<product id="{n}" shop="{pick(0, 9999)}">\n\t\t<name xml:lang="fr">{f.words(2, 7)} crème &amp; co</name>\n'
        f'\t\t<price currency="EUR">{pick(1, 9999)}.{pick(0, 99):02}</price><!-- net -->\n'
        f'\t\t<size weight="{f.rng.random():.3f}" unit="kg"/>\n\t\t<added>{f.stamp()}</added>\n'
        f"\t\t<sold>{f.moment():%d/%m/%Y}</sold>\n\t\t<about><![CDATA[{f.html(pick(1, 2))}]]></about>\n"
        f"\t\t<tags>{tags}</tags>\n{offers}\t</product>\n"
    )


def document(f: Faker, n: int) -> str:
    return product(f, n).replace("<product ", '<product xmlns:g="urn:goods" ', 1)


def patent(f: Faker, n: int) -> str:
    drawing = f'<!ENTITY d{n} SYSTEM "d{n}.tif" NDATA tif>'
    return f'<?xml version="1.0"?><!DOCTYPE product [{drawing}]>' + document(f, n).replace("crème", "cr&e32;me")


def _up_to(record: Callable[[Faker, int], str], megabytes: float, seed: int) -> Iterator[str]:
    faker, size, count = Faker(seed), 0, 0
    while size < megabytes * 1e6:
        yield (text := record(faker, count := count + 1))
        size += len(text)


def wide_row(f: Faker, n: int) -> str:
    cells = (f"<c{at}>{f.rng.randint(0, 99999) if at % 2 else f.words(1, 2)}</c{at}>" for at in range(500))
    return f"<product>{''.join(cells)}</product>\n"


def _every_hundredth(old: str, new: str) -> Callable[[Faker, int], str]:
    return lambda f, n: product(f, n).replace(old, new, n % 100 == 0)


# By file name: its records, its encoding and its DOCTYPE.
_TEXTS: dict[str, tuple[Callable[[Faker, int], str], str, str]] = {
    "plain.xml": (product, "utf-8", ""),
    "utf-16.xml": (product, "utf-16", ""),
    "cp1252.xml": (product, "windows-1252", ""),
    "gb18030.xml": (product, "gb18030", ""),
    "columns.xml": (wide_row, "utf-8", ""),
    "broken.xml": (_every_hundredth("</name>", "</nam>"), "utf-8", ""),
    "mistyped.xml": (_every_hundredth("</price>", "kg</price>"), "utf-8", ""),
    "entities.xml": (
        lambda f, n: product(f, n).replace("crème", "cr&egrave;me"),
        "utf-8",
        '<!DOCTYPE catalog [<!ENTITY egrave "&#232;"><!ATTLIST price net CDATA "yes">]>',
    ),
}
_CODECS = {"gz": "gzip", "bz2": "bzip2", "xz": "xz", "zst": "zstd"}


def _write(name: str, megabytes: float, seed: int, path: Path) -> None:
    if name in _TEXTS:
        record, encoding, doctype = _TEXTS[name]
        with path.open("w", encoding=encoding, errors="xmlcharrefreplace") as out:
            out.write(f'<?xml version="1.0" encoding="{encoding}"?>\n{doctype}<catalog xmlns:g="urn:goods">\n')
            out.writelines(_up_to(record, megabytes, seed))
            out.write("</catalog>\n")
    elif name == "patents.xml":
        with path.open("w", encoding="utf-8") as out:
            out.writelines(_up_to(patent, megabytes, seed))
    elif name == "members.zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for number, text in enumerate(_up_to(document, megabytes, seed)):
                archive.writestr(f"{number // 1000}/{number}.xml", text)
    elif name == "package.zip":
        harness.run([*harness.COMMAND, "sync", catalog("plain.db", megabytes, seed), f"{path}.zip"])
        Path(f"{path}.zip").rename(path)
    else:
        _pack(name, megabytes, seed, path)


def _pack(name: str, megabytes: float, seed: int, path: Path) -> None:
    plain, kind = catalog("plain.xml", megabytes, seed), name.removeprefix("plain.")
    if kind in _CODECS:
        with path.open("wb") as packed:
            harness.run([_CODECS[kind], "-9" if kind == "bz2" else "-1", "-c", plain], stdout=packed)
    elif kind == "7z":
        import py7zr

        with py7zr.SevenZipFile(path, "w", filters=[{"id": py7zr.FILTER_LZMA2, "preset": 1}]) as archive:
            archive.write(plain, "plain.xml")
    elif kind == "db":
        harness.run([*harness.COMMAND, "load", plain, "--record", "product", "--id", "@id", "--to", f"{path}.db"])
        Path(f"{path}.db").rename(path)
    else:
        made = shutil.make_archive(str(path), {"zip": "zip", "tgz": "gztar"}[kind], plain.parent, plain.name)
        Path(made).rename(path)


def catalog(name: str, megabytes: float, seed: int) -> Path:
    """`name` is one that `_write` knows, or `plain.` and the suffix of a codec, an archive or a store."""
    return harness.cached(f"catalog-{megabytes}-{seed}-{name}", lambda path: _write(name, megabytes, seed, path))


if __name__ == "__main__":
    launch(CountProducts)
