"""Inferred rows beside those of Spark's own XML source. docs/spark-xml.md explains each difference."""

import datetime as dt
from collections import Counter
from decimal import Decimal, InvalidOperation

import pytest
from support.public import public_entries

import recordreaders

pytestmark = pytest.mark.xdist_group("spark")

KEPT_AS_MARKUP_BY_US = "cars-mixed-attr-no-child mixed_children mixed_children_2 mixed_children_as_string".split()
KEPT_AS_MARKUP_BY_SPARK = ["ages-mixed-types", "cars-no-indentation"]


def leaves(value):
    """The values in a row, but for what Spark does to each: trimming, reading numbers and dates, and flags."""
    if isinstance(value, (dict, list)):
        return sum(map(leaves, value.values() if isinstance(value, dict) else value), Counter())
    if value is None or isinstance(value, bool):
        return Counter()
    text = value.replace(tzinfo=None).isoformat() if isinstance(value, dt.datetime) else str(value).strip()
    try:
        return Counter([Decimal(text)])
    except InvalidOperation:
        return Counter([text] if text else [])


def test_our_rows_are_sparks_but_for_the_documented_differences(spark, public_data):
    for path, record, count in public_entries(public_data, "spark-xml"):
        ours = recordreaders.read(path, record=record).read_all().to_pylist()
        theirs = [
            row.asDict(True) for row in spark.read.format("xml").option("rowTag", record).load(str(path)).collect()
        ]
        assert len(ours) == count
        if ".large." in path.name:
            assert theirs.pop()["_corrupt_record"] and len(theirs) == 37  # the first of twenty documents
            ours = ours[:37]
        is_alike = list(map(leaves, ours)) == list(map(leaves, theirs))
        assert is_alike != (path.stem in KEPT_AS_MARKUP_BY_US + KEPT_AS_MARKUP_BY_SPARK), path.name


def test_spark_opens_what_is_inferred(spark, public_data, tmp_path):
    for number, (path, record, count) in enumerate(public_entries(public_data)):
        recordreaders.extract(path, tmp_path / f"{number}.parquet", record=record)
        assert len(spark.read.parquet(f"{tmp_path}/{number}.parquet").toArrow()) == count, path.name
    linked = recordreaders.extract(public_data / "pubmed/medsamp2006.xml", f"{tmp_path}/linked/", normalize=True)
    for name, count in linked.tables.items():
        assert len(spark.read.parquet(f"{tmp_path}/linked/{name}").toArrow()) == count, name
