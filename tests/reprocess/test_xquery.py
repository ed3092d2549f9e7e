import pytest

from recordreaders import Error, JobError
from recordreaders.modules.module import find_module
from recordreaders.stores.document import Document

HEAD = 'xquery version "1.0-ml";\ndeclare variable $URI as xs:string external;\n'
SOURCE = b'<r k="1">x<a>1</a>y<b/></r>'


def applied(query, source=SOURCE, **parameters):
    module = find_module(f"INLINE-XQUERY|{HEAD}{query}", "transform", parameters)
    return module.transform(Document("/é 1.xml", source))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("xdmp:node-insert-child(doc($URI)/r, <c>é{1 < 2}</c>)", '<r k="1">x<a>1</a>y<b/><c>étrue</c></r>'),
        ("xdmp:node-insert-child(doc($URI)//b, attribute n {2})", '<r k="1">x<a>1</a>y<b n="2"/></r>'),
        ("xdmp:node-insert-before(doc($URI)//a, <c/>)", '<r k="1">x<c/><a>1</a>y<b/></r>'),
        ("xdmp:node-insert-after(doc($URI)//a, <c/>)", '<r k="1">x<a>1</a><c/>y<b/></r>'),
        ("xdmp:node-replace(fn:doc($URI)//a/text(), text {2})", '<r k="1">x<a>2</a>y<b/></r>'),
        ("xdmp:node-replace(doc($URI)/r/@k, attribute k {2})", '<r k="2">x<a>1</a>y<b/></r>'),
        ("xdmp:node-replace(doc($URI)/r, <s/>)", "<s/>"),
        ("doc($URI)/r/(a, @k) ! xdmp:node-delete(.)", "<r>xy<b/></r>"),
        ("let $unused := xdmp:node-delete(doc($URI)//a) where false() return 1", '<r k="1">xy<b/></r>'),
        (
            "let $a := 1, $_ := xdmp:node-delete(doc($URI)//a), $b := xdmp:node-delete(doc($URI)//b) return $a",
            '<r k="1">xy</r>',
        ),
        (
            "declare variable $d := doc($URI); declare function local:f($n) as empty-sequence() {"
            " (: a (: comment :) :) xdmp:node-delete($d//*[name() = $n]) };"
            ' for $n in ("a", "b") let $_ := (xdmp:log($n), local:f($n)) return if ($n) then () else <x/>',
            '<r k="1">xy</r>',
        ),
        ('try { doc("other"), error() } catch ($e) { xdmp:document-insert($URI, <e/>) }', "<e/>"),
        ("<s>{base-uri(doc($URI)/r)}</s>", "<s>/é 1.xml</s>"),
    ],
)
def test_updates(query, expected):
    assert [one.content.decode() for one in applied(query)] == [expected]


def test_an_element_without_a_namespace_gets_none():
    (document,) = applied("xdmp:node-insert-child(doc($URI)/*, <c/>)", b'<r xmlns="urn:x"/>')
    assert document.content == b'<r xmlns="urn:x"><c xmlns=""/></r>'


def test_documents_collections_and_parameters():
    query = """declare variable $n as xs:integer external; declare variable $c external := "c";
        xdmp:document-delete($URI), xdmp:document-insert("new", <n>{$n + 1}</n>, xdmp:default-permissions(), $c)"""
    (document,) = applied(query, n="2")
    assert (document.uri, document.content, document.metadata.collections) == ("new", b"<n>3</n>", ("c",))


@pytest.mark.parametrize(
    "query",
    [
        "count(xdmp:document-delete($URI))",
        "(1, xdmp:document-delete($URI))[1]",
        "<a>{xdmp:document-delete($URI)}</a>",
        "for $x in xdmp:document-delete($URI) return 1",
        "for $x in 1 let $y := xdmp:document-delete($URI) order by $x return 1",
        "declare function local:f() { xdmp:document-delete($URI) }; if (local:f()) then 1 else 2",
        "declare variable $x := xdmp:document-delete($URI); 1",
        "xdmp:document-delete#1",
    ],
)
def test_an_update_that_could_be_lost_is_refused(query):
    with pytest.raises(JobError, match=r"line 3: the update in .* could be lost"):
        applied(query)


@pytest.mark.parametrize("name", ["xdmp:eval", "cts:search", "map:put", "sem:iri"])
def test_other_functions_are_named(name):
    with pytest.raises(JobError, match=f"{name} is not available"):
        applied(f"if (false()) then {name}(1) else ()")


def test_conflicts_and_constructed_nodes_are_errors():
    with pytest.raises(Error, match="conflicting"):
        applied("xdmp:node-delete(doc($URI)//a), xdmp:node-insert-child(doc($URI)//a, <c/>)")
    with pytest.raises(Error, match="no stored document"):
        applied("xdmp:node-delete(<a><b/></a>/b)")


def test_a_library_is_imported(write):
    write('module namespace l = "urn:l"; declare function l:f($u) { xdmp:document-delete($u) };', "lib.xqy")
    main = write(f'\ufeff{HEAD}import module namespace m = "urn:l" at "lib.xqy";\r\nm:f($URI)', "main.xqy")
    assert find_module(main).transform(Document("a", b"<a/>")) == []
