"""MarkLogic's functions, in XQuery. Each takes `$rr:env`, all that the module may know, as its last argument.

What is not in `$rr:env` is asked for by the error rr:need. The module has no effects, and so is simply run again.
"""

import re

NAMESPACES = {
    "rr": "urn:recordreaders",
    "xdmp": "http://marklogic.com/xdmp",
    "cts": "http://marklogic.com/cts",
    "err": "http://www.w3.org/2005/xqt-errors",
}
_NODE_UPDATES = ("node-insert-child", "node-insert-before", "node-insert-after", "node-replace")
_COLLECTION_UPDATES = ("document-add-collections", "document-set-collections", "document-remove-collections")
_UPDATES = {
    **{f"xdmp:{name}($nodes, $new)": f'$nodes ! rr:edit("{name}", ., $new)' for name in _NODE_UPDATES},
    **{f"xdmp:{name}($uris, $names)": f'$uris ! rr:do("{name}", ., $names)' for name in _COLLECTION_UPDATES},
    "xdmp:node-delete($nodes)": '$nodes ! rr:edit("node-delete", ., ())',
    "xdmp:document-delete($uris)": '$uris ! rr:do("document-delete", ., ())',
    "xdmp:document-set-quality($uris, $quality as xs:integer)": '$uris ! rr:do("document-set-quality", ., $quality)',
    "xdmp:document-insert($uri as xs:string, $root as node())": """
        rr:do("document-insert", $uri, rr:content($root))""",
    "xdmp:document-insert($uri, $root, $permissions as xs:string*)": """
        xdmp:document-insert($uri, $root, $rr:env), $permissions ! rr:do("permit", $uri, .)""",
    "xdmp:document-insert($uri, $root, $permissions, $names)": """
        xdmp:document-insert($uri, $root, $permissions, $rr:env), rr:do("document-set-collections", $uri, $names)""",
    "xdmp:document-insert($uri, $root, $permissions, $names, $quality as xs:integer?)": """
        xdmp:document-insert($uri, $root, $permissions, $names, $rr:env),
        $quality ! rr:do("document-set-quality", $uri, .)""",
}
_OTHERS = {
    "rr:doc($uris)": '$uris ! rr:ask("doc", string(.), $rr:env)',
    "rr:doc-available($uri)": "exists(rr:doc($uri, $rr:env))",
    "rr:collection($names)": "rr:doc(cts:uris((), (), cts:collection-query($names, $rr:env), $rr:env), $rr:env)",
    "rr:base-uri($node)": "$node ! rr:uri(.)",
    "rr:document-uri($node)": "$node[. instance of document-node()] ! rr:uri(.)",
    "xdmp:node-uri($node)": "$node ! rr:uri(.)",
    "xdmp:log($message)": '$message ! trace(serialize(., map {"method": "adaptive"}), "xdmp:log")[. = ""]',
    "xdmp:log($message, $level)": "xdmp:log($message, $rr:env)",
    "xdmp:quote($items)": "serialize($items)",
    "xdmp:unquote($text)": "parse-xml($text)",
    "xdmp:default-permissions()": "()",
    "xdmp:default-collections()": "()",
    "xdmp:permission($role, $capability)": '$capability || " " || $role',
    "xdmp:document-get-collections($uri)": 'rr:ask("collections", string($uri), $rr:env)',
    "xdmp:document-get-permissions($uri)": 'rr:ask("permissions", string($uri), $rr:env)',
    "cts:collection-query($names)": 'rr:query("collection", $names ! string())',
    "cts:document-query($uris)": 'rr:query("document", $uris ! string())',
    "cts:directory-query($uris)": 'cts:directory-query($uris, "1", $rr:env)',
    "cts:directory-query($uris, $depth)": 'rr:query("directory", (string(($depth, 1)[1]), $uris ! string()))',
    "cts:and-query($queries)": 'rr:query("and", $queries)',
    "cts:or-query($queries)": 'rr:query("or", $queries)',
    "cts:not-query($query)": 'rr:query("not", $query)',
    "cts:true-query()": 'rr:query("and", ())',
    "rr:string-pad($text, $times)": "string-join((1 to $times) ! $text)",
    "cts:uris()": "cts:uris((), (), (), $rr:env)",
    "cts:uris($start)": "cts:uris($start, (), (), $rr:env)",
    "cts:uris($start, $options)": "cts:uris($start, $options, (), $rr:env)",
    "cts:uris($start, $options, $query)": 'rr:ask("uris", rr:listing($start, $options, $query), $rr:env)',
    "rr:count-listed($listing)": 'xs:integer(rr:ask("count", $listing, $rr:env))',
}
_HELPERS = """
declare function rr:ask($kind, $key, $env) {
    let $name := $kind || " " || $key
    return if (rr_map:contains($env, $name)) then $env($name) ! (if (. instance of array(*)) then ?* else .)
    else error(xs:QName("rr:need"), $name) };
declare function rr:query($kind, $parts) { map {"kind": $kind, "parts": array {$parts}} };
declare function rr:json($value) { serialize($value, map {"method": "json"}) };
declare function rr:listing($start, $options, $query) {
    rr:json([string($start), array {$options}, rr:query("and", $query)]) };
declare function rr:do($action, $uri, $parts) { map {"rr:do": array {$action, string($uri), $parts ! string()}} };
declare function rr:is-update($item) { $item instance of map(*) and rr_map:contains($item, "rr:do") };
declare function rr:updates($items) { $items[rr:is-update(.)] };
declare function rr:values($items) { $items[not(rr:is-update(.))] };
declare function rr:uri($node) {
    root($node)[. instance of document-node()] ! string(base-uri(.))[starts-with(., "recordreaders:/")]
    ! codepoints-to-string(tokenize(substring-after(., "/"), "-") ! xs:integer(.)) };
declare function rr:content($node) {
    if (($node/self::*, $node[. instance of document-node()]/*)) then ("xml", serialize($node))
    else ("text", string($node)) };
declare function rr:edit($action, $node as node(), $new as node()*) {
    let $parent := if ($action = "node-insert-child") then $node else $node/..
    let $path := $node/ancestor-or-self::node()[..] ! (
        if (. instance of attribute()) then "@{" || namespace-uri() || "}" || local-name()
        else (if (. instance of text()) then "t" else "") || count(preceding-sibling::node()[not(self::text())]))
    let $wrapper := QName($parent/self::* ! namespace-uri-for-prefix("", .), "new")
    let $attributes := $new[. instance of attribute()]
    return rr:do($action, rr:uri($node), (
        serialize(element {$wrapper} {$attributes, $new[not(. instance of attribute())]}), $path)) };
declare function rr:plain($item) {
    typeswitch ($item)
    case map(*) return rr_map:merge(rr_map:for-each($item, function($key, $value) {
        map {string($key): if (count($value) > 1) then array {$value ! rr:plain(.)} else $value ! rr:plain(.)} }))
    case array(*) return array {$item?* ! rr:plain(.)}
    case element() | document-node() return if ($item/descendant-or-self::*) then serialize($item) else string($item)
    case xs:integer | xs:boolean | xs:double return $item
    default return string($item) };
declare function rr:run($rr:env) {
    try { rr:json(array { rr:main($rr:env) ! (
        if (rr:is-update(.)) then ["do", ?("rr:do")]
        else if (. instance of map(*) and rr_map:contains(., "rr:listed")) then ["listing", ?("rr:listed")]
        else [if (. instance of element() or . instance of document-node()) then "node" else "value", rr:plain(.)]) }) }
    catch rr:need { rr:json($err:description) } };
"""


def _names(signatures: dict[str, str]) -> frozenset[str]:
    return frozenset(signature.partition("(")[0] for signature in signatures)


UPDATES, FUNCTIONS = _names(_UPDATES), _names(_UPDATES | _OTHERS)
_DECLARATIONS = "".join(
    f"declare function {signature[:-1]}{'' if signature.endswith('()') else ', '}$rr:env) {{ {body} }};"
    for signature, body in (_UPDATES | _OTHERS).items()
)
# The module may have bound the prefix "map" to MarkLogic's maps.
PRELUDE = re.sub(r"\brr_map:", "Q{http://www.w3.org/2005/xpath-functions/map}", _DECLARATIONS + _HELPERS)
