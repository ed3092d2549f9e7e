"""What lxml makes of a document."""

from lxml import etree


def parse(document):
    return etree.fromstring(document, etree.XMLParser(attribute_defaults=True, load_dtd=False, huge_tree=True))


def local(element):
    return etree.QName(element).localname


def records(element, names):
    """The outermost elements with one of these local names."""
    if local(element) in names:
        return [element]
    return [record for child in element.iterchildren("*") for record in records(child, names)]


def shape(element):
    """All that an element means, without how it is spelled."""
    content = [element.text or ""]
    for child in element:
        content += [shape(child), ""] if isinstance(child.tag, str) else []
        content[-1] += child.tail or ""
    return element.tag, dict(element.attrib), content
