import pytest
from support import oracle
from support.documents import Author

import recordreaders
from recordreaders.model.conditions import parse_condition
from recordreaders.model.xpath import rewrite

PEOPLE = """<d><g n="1"><r k="5"><a>1</a><a>x</a><t>&lt;p&gt;&lt;q&gt;</t></r><r k="-2.5"><b/><t>no 12 or 13</t></r></g>
<g n="2"><r><a> 7 </a></r><r k="z"><a>xy</a><b>1</b></r></g></d>"""


def column(path, field, **options):
    return recordreaders.read(path, record="r", fields={"v": field}, **options).read_all()["v"].to_pylist()


@pytest.mark.parametrize(
    "where",
    ["not(b)", "a = 1", "a != 1", 'a = "x"', "a != 'x'", "@k > -3", "@k <= 5 and a", "b or (a > 5 and not(@k))",
     "contains(a, 'x')", "starts-with(t, '<p')", "contains(a, '')", "a[2]", ".//a >= 7", "../@n = 2"],
)  # fmt: skip
def test_where_on_columns_means_what_xpath_does(where, write):
    assert parse_condition(where, {}) is not None
    expected = [record.xpath("string()") for record in oracle.parse(PEOPLE).xpath(f"//r[{where}]")]
    assert column(write(PEOPLE), ".", where=where) == expected


def test_any_other_where_goes_through_lxml_and_counts_as_skipped(write, tmp_path):
    summary = recordreaders.extract(
        write(PEOPLE), tmp_path / "o.tsv", record="r", fields={"k": "@k"}, where="count(*) = 2"
    )
    assert (summary.seen, summary.written, summary.skipped) == (4, 2, 2)


def test_a_skipped_record_may_have_bad_values(write):
    assert column(write(PEOPLE), {"path": "@k", "type": "int64"}, where="@k = 5") == [5]


def test_extract_split_and_join(write):
    path = write(PEOPLE)
    assert column(path, {"path": "t", "split": "[<>]"}) == [["p", "q"], ["no 12 or 13"], [], []]
    assert column(path, {"path": "t", "extract": r"(?:no) (\d+) (or)", "type": "int32"}) == [None, 12, None, None]
    assert column(path, {"path": "t", "extract": r"[(\d]\d"}) == [None, "12", None, None]
    assert column(path, {"path": "a", "list": True, "join": "|"}) == ["1|x", None, " 7 ", "xy"]
    assert column(path, {"path": "a", "list": True, "split": "[ y]", "join": "+"}) == ["1+x", None, "7", "x"]


def test_values_made_null_are_counted(write, tmp_path):
    fields = {"a": {"path": "a", "list": True, "type": "int64", "on_error": "null"}}
    assert recordreaders.extract(write(PEOPLE), tmp_path / "o.tsv", record="r", fields=fields).nulled == {"a": 2}


@pytest.mark.parametrize(
    "xpath", ["count(.//a) div 2", "string(a[last()])", "a/following-sibling::*", "(a|b)/@k", "a/text()"]
)
def test_xpath_beyond_the_scanner(xpath, write):
    for seed in range(20):
        document = Author(seed, with_dtd=False).document()
        results = [record.xpath(rewrite(xpath, {})) for record in oracle.records(oracle.parse(document), ["r"])]
        expected = [
            [
                f"{node:g}" if isinstance(node, float) else node if isinstance(node, str) else node.xpath("string()")
                for node in nodes
            ]
            for nodes in (result if isinstance(result, list) else [result] for result in results)
        ]
        assert column(write(document), {"path": xpath, "list": True}) == expected


def test_a_struct_may_look_up_within_its_record(write):
    field = {"path": "a", "list": True, "fields": {"text": ".", "k": "../@k"}}
    assert column(write(PEOPLE), field)[0] == [{"text": "1", "k": "5"}, {"text": "x", "k": "5"}]


@pytest.mark.parametrize(
    "path", ["/d/g/@n", "//a", "..", "ancestor::g/@n", "following-sibling::r", "count(../r)", "a[../../@n]", "..//a"]
)
def test_a_path_that_leaves_the_record_is_refused(path, write):
    with pytest.raises(recordreaders.JobError, match="looks outside the record"):
        column(write(PEOPLE), path)


@pytest.mark.parametrize("size", [5, 30, 1000])
def test_an_ancestors_child_that_comes_late_is_an_error(size, scanner, write):
    path = write("<d><p><t>A</t><r/></p><p><r/><r/><r/><t>B</t></p></d>")
    with pytest.raises(recordreaders.DataError, match=r"byte 37\): an ancestor's child comes after"):
        column(path, "../t", split_size=size)


def test_an_ancestor_may_hold_more_than_a_batch(write):
    pages = "".join(
        f"<p><t>x</t><t>{page}</t>{'<r>' + 'x' * 99 + '</r>' * 1:s}{f'<r>{page:99}</r>' * 50_000}</p>"
        for page in range(3)
    )
    assert column(write(f"<d>{pages}</d>"), "../t[2]", split_size="1MB") == [
        str(page) for page in range(3) for _ in range(50_001)
    ]


def test_a_record_too_deep_for_lxml_is_refused_and_not_cut_short(write):
    path = write("<d><r>" + "<a>" * 3000 + "</a>" * 3000 + "</r></d>")
    with pytest.raises(recordreaders.DataError, match="lxml cannot read"):
        recordreaders.read(path, record="r", fields={"n": "count(.//a)"}, limits={"depth": 5000}).read_all()
