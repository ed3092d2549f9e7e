"""Which elements are the records, by the shape of the input alone.

The records are the outermost elements that repeat and leave little of the input out. Where there are none, each
document is a record.
"""

from recordreaders.model.sizes import KB
from recordreaders.scan.survey import Node
from recordreaders.schema.inference import merged

_HEADER_SHARE = 0.1  # of the input may be left out
_HEADER_SIZE, _HEADER_PATHS = 8 * KB, 30  # or, of a single document, a header that is this small and simple
_LEAST_SHARE = 1 / 3  # of their parent, for repeating elements to be its content
_MINOR_SHARE = 0.05  # a kind of element with less is a record only if it is like the others
_MANY = 10


def find_container(sample: Node, is_whole: bool) -> list[str]:
    """The names from the root to the records' parent; none if documents are records. `sample` is above the roots."""
    if not sample.children:
        return []
    node = root = merged(sample.children)
    path = [root.local]
    while node.children and not node.is_mixed:
        repeating = [child for child in node.children if child.repeats]
        size = sum(child.size for child in repeating)
        # Each of several documents may be a record with a list, if it has values of its own.
        only_these = (
            len(repeating) == len(node.children) and len(path) == 1 and not (root.count > 1 and _has_values(root))
        )
        is_content = size >= node.size * _LEAST_SHARE and _leaves_little_out(repeating, root)
        if repeating and (only_these or (is_content and _are_records(repeating, root))):
            return path
        node = max(node.children, key=lambda child: child.size)
        if node.repeats:
            return path if not is_whole and root.count == 1 else _around_one_record(root)
        path.append(node.local)
    return _around_one_record(root)


def _leaves_little_out(repeating: list[Node], root: Node) -> bool:
    size = root.size - sum(node.size for node in repeating)
    paths = root.path_count - sum(node.path_count for node in repeating)
    return size <= root.size * _HEADER_SHARE or (root.count == 1 and size <= _HEADER_SIZE and paths <= _HEADER_PATHS)


def _are_records(repeating: list[Node], root: Node) -> bool:
    """Beside other content: repeated plain values are a list, and so are a few items in each of several documents."""
    count = sum(node.count for node in repeating)
    is_many = count >= _MANY * root.count
    return is_many or (root.count == 1 and any(node.below for node in repeating))


def _around_one_record(root: Node) -> list[str]:
    """A root that only wraps one element is a dump of one record."""
    is_wrapper = len(root.children) == 1 and not (root.has_text or root.is_mixed or root.children[0].repeats)
    return [root.local] if is_wrapper and not _has_values(root) and root.children[0].below else []


def _has_values(root: Node) -> bool:
    """Attributes in a namespace, such as a schema's location, are about the document."""
    return any(not attribute.uri for attribute in root.attributes)


def choose_kinds(siblings: list[Node], container_count: int) -> list[Node]:
    """Which of a container's kinds of children are records: those that repeat and matter, and any like them."""
    total = sum(node.size for node in siblings)
    repeating = [node for node in siblings if node.count > container_count] or siblings
    largest = max(repeating, key=lambda node: node.size, default=None)
    main = [
        node
        for node in repeating
        if node is largest or (node.size >= total * _MINOR_SHARE and (node.below or not (largest and largest.below)))
    ]
    known, kinds = {key for node in main for key in node.below}, list[Node]()
    for node in siblings:
        # What comes before the records is a header, like a feed's image, unless it has their attributes.
        shared = [key for key, inner in node.below.items() if key in known and (kinds or inner.is_attribute)]
        is_alike = len(shared) >= min(max(len(node.below) / 3, 2), max(len(known), 1))
        kinds += [node] * (is_alike or any(node is one for one in main))
    return kinds


def spell_record(container: list[str], kinds: list[Node], siblings: list[Node]) -> str:
    """Plain names where those could match nothing else."""
    names = list(dict.fromkeys(node.local for node in kinds))
    if not (container and names):
        return names[0] if len(names) == 1 else "/*"
    elsewhere = {*container, *(name for node in siblings if node.local not in names for name in _names_in(node))}
    prefix = "" if len(container) == 1 and not elsewhere & set(names) else "/".join(["/*", *container[1:], ""])
    return "|".join(prefix + name for name in names)


def _names_in(node: Node) -> set[str]:
    return {node.local}.union(*map(_names_in, node.children))
