"""Saxon, shut off from files and the network, and its XSLT."""

import copy
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

from lxml import etree

from recordreaders.errors import JobError, missing_extra
from recordreaders.modules import trees
from recordreaders.modules.module import Module
from recordreaders.modules.workspace import ModuleError

try:
    import saxonche
except ImportError:
    raise missing_extra("XQuery, or XSLT after 1.0,", "xquery") from None

FEATURE = "http://saxon.sf.net/feature/"
_OUTPUTS = "recordreaders://results/r/"


def new_processor() -> Any:
    processor = saxonche.PySaxonProcessor(license=False)
    processor.set_configuration_property(f"{FEATURE}allowedProtocols", "")
    return processor


@contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except saxonche.PySaxonApiError as error:
        said = " ".join(re.sub(r" of (file|recordreaders):\S*| column \d+", "", str(error)).split())
        raise ModuleError(f"{name}: {said}") from None


@contextmanager
def compiling(name: str) -> Iterator[None]:
    try:
        with explained(name):
            yield
    except ModuleError as error:
        raise JobError(error.reason, "Correct the module.") from None


def as_text(root: etree._Element) -> str:
    """Without the name of an external DTD, which Saxon would refuse."""
    tree = root.getroottree()
    if tree.docinfo.system_url is not None:
        tree = copy.deepcopy(tree)
        tree.docinfo.public_id = tree.docinfo.system_url = None
    return trees.serialized(tree.getroot()).decode()


class Stylesheet:
    def __init__(self, module: Module, stylesheet: etree._Element) -> None:
        self._name, self._processor = module.name, new_processor()
        if stylesheet.xpath("*[local-name() = 'import' or local-name() = 'include']"):
            problem = f"{module.name} imports or includes another stylesheet, and Saxon may open no files here"
            raise JobError(problem, "Put the templates in one file.")
        with compiling(module.name):
            compiler = self._processor.new_xslt30_processor()
            self._executable = compiler.compile_stylesheet(stylesheet_text=as_text(stylesheet), encoding="UTF-8")
        self._adds = stylesheet.find(".//{*}result-document") is not None
        self._executable.set_base_output_uri(_OUTPUTS)
        self._executable.set_property("!encoding", "UTF-8")

    def __call__(self, root: etree._Element, parameters: dict[str, str]) -> tuple[str, dict[str, str]]:
        """The principal result, and the others by URI."""
        executable = self._executable.clone() if self._adds else self._executable
        with explained(self._name):
            if self._adds:
                executable.set_base_output_uri(_OUTPUTS)
                executable.set_capture_result_documents(True)
            for name, value in parameters.items():
                executable.set_parameter(name, self._processor.make_string_value(value, encoding="UTF-8"))
            node = self._processor.parse_xml(xml_text=as_text(root), encoding="UTF-8")
            executable.set_global_context_item(xdm_item=node)
            result = executable.apply_templates_returning_string(xdm_value=node, encoding="UTF-8") or ""
            others = (executable.get_result_documents() or {}) if self._adds else {}
            return result, {_uri_of(href): self._markup(value.head) for href, value in others.items()}

    def _markup(self, node: Any) -> str:
        """A node's own `to_string` would indent it."""
        xpath = self._processor.new_xpath_processor()
        xpath.set_context(xdm_item=node)
        return str(xpath.evaluate_single("serialize(.)").get_string_value(encoding="UTF-8"))


def _uri_of(href: str) -> str:
    return unquote(href.removeprefix(_OUTPUTS).removeprefix(_OUTPUTS.removesuffix("/r/")))
