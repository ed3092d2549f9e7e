"""From a module to a query that returns one function, so that it is compiled once for all documents.

Each function gets `$rr:env` as its last argument, and each global variable becomes a function of it.
"""

from recordreaders.errors import JobError
from recordreaders.modules.module import Module
from recordreaders.modules.xquery.positions import Positions
from recordreaders.modules.xquery.prelude import FUNCTIONS, NAMESPACES, PRELUDE, UPDATES
from recordreaders.modules.xquery.prolog import split
from recordreaders.modules.xquery.streaming import stream_listing
from recordreaders.modules.xquery.tokens import Token, calls, levels

_STANDARD = {"fn": "fn", "xs": "xs", "local": "local", "math": "math", "array": "array", "map": "map"}
_SUPPLIED = ("doc", "doc-available", "collection", "base-uri", "document-uri", "string-pad")  # by the prelude
# A module that does not declare $URI has its document as the context item.
_FOCUS = '(rr:doc($rr:env?("$URI"), $rr:env), 0)[1] ! '
_RETHROW = " catch rr:need { error($err:code, $err:description) }"


class Translation:
    def __init__(self, module: Module) -> None:
        self._name, self._prefixes = module.name, dict[str, str]()
        self.declared, self.required = set[str](), set[str]()
        declarations, body = split(module.source, module.name)
        self._is_marklogic = False
        for path, source in module.libraries.items():
            declarations += split(source, path)[0]
        self._functions: list[tuple[str, list[Token]]] = []
        self._variables: dict[str, list[Token]] = {}
        self._settings: list[str] = []
        for declaration in declarations:
            self._take(declaration)
        self._prefixes = NAMESPACES | self._prefixes
        self._own = {self._resolved(name) for name, _ in self._functions}
        self._updating = {self._resolved(name) for name in UPDATES}
        if module.role == "select":
            stream_listing(body, self._variables.keys())
        self.query = self._translated(body)

    def _take(self, tokens: list[Token]) -> None:
        tokens[1:2] = [] if tokens[1:] and tokens[1].text == "private" else tokens[1:2]
        words = [token.text for token in tokens] + [""] * 3
        if words[0] == "xquery" and "0.9-ml" not in words[2]:
            self._is_marklogic |= "-ml" in words[2]
        elif "namespace" in words[1:3] and "=" in words and words[0] in ("declare", "module", "import"):
            prefix, uri = words[words.index("=") - 1], words[words.index("=") + 1][1:-1]
            if self._prefixes.setdefault(prefix, uri) != uri:
                raise JobError(f"{self._name} and its libraries use {prefix}: in two ways", "Rename one of them.")
        elif words[0] == "declare" and "function" in words[1:4] and words[1] != "default":
            self._functions.append((words[words.index("function") + 1], tokens))
        elif words[0] == "declare" and "variable" in words[1:4]:
            self._variables[words[words.index("variable") + 1]] = tokens[words.index("variable") + 1 : -1]
        elif words[0] != "declare":
            problem = f"{self._name}, line {tokens[0].line}: this is no declaration of XQuery 1.0-ml or 3.1"
            raise JobError(problem, "A module is one statement: join several with commas, or use --before and --after.")
        elif words[1] != "option":
            self._settings.append(" ".join(words))

    def _resolved(self, name: str) -> str:
        prefix, _, local = name.rpartition(":")
        return f"{(self._prefixes.get(prefix) or _STANDARD.get(prefix or 'fn', prefix))} {local}"

    def _translated(self, body: list[Token]) -> str:
        blocks = [(self._resolved(name), tokens[-2]) for name, tokens in self._functions]
        while more := {
            name for name, block in blocks if name not in self._updating and self._calls_update(block.inner)
        }:
            self._updating |= more
        positions = Positions(self._name, lambda name: self._resolved(name.text) in self._updating, _acts)
        pieces = []
        for name, tokens in self._variables.items():
            positions.refuse(tokens)
            pieces.append((tokens[0].line, self._variable(name, tokens)))
        for name, tokens in self._functions:
            place = [token.text for token in tokens].index("function") + 2
            if self._resolved(name) in self._updating:  # its updates are among its results
                del tokens[place + 1 : -2]
            bound = self._bindings(tokens[-2].inner, {token.text for token in tokens[place].inner})
            positions.expression(tokens[-2].inner)
            self._rewrite(tokens)
            tokens[0].before, tokens[-2].text, tokens[-2].after = "", f"{{ {bound}(", ")}"
            pieces.append((tokens[0].line, "".join(map(str, tokens))))
        bound = self._bindings(body, set())
        positions.expression(body)
        self._rewrite(body)
        focus = _FOCUS if "$URI" not in self._variables else ""
        main = f"declare function rr:main($rr:env) {{ {bound}{focus}({''.join(map(str, body)).lstrip()}) }};"
        query = "".join(f'declare namespace {prefix} = "{uri}"; ' for prefix, uri in self._prefixes.items())
        query += "".join(self._settings)
        for line, text in sorted([*pieces, (body[0].line if body else 1, main)]):
            query += "\n" * (line - 1 - query.count("\n")) + text  # so that Saxon's messages name the user's lines
        return f"{query}\n{PRELUDE} rr:run#1"

    def _calls_update(self, tokens: list[Token]) -> bool:
        return any(self._resolved(name.text) in self._updating for name, _ in calls(tokens))

    def _variable(self, name: str, tokens: list[Token]) -> str:
        words = [token.text for token in tokens]
        end = next((place for place, word in enumerate(words) if word in ("external", ":=")), len(words))
        initial = tokens[words.index(":=") + 1 :] if ":=" in words else []
        bound = self._bindings(initial, {name})
        self._rewrite(tokens)
        value = "".join(map(str, initial)) or "()"
        if "external" in words:
            self.declared.add(name[1:])
            self.required |= set() if initial or name == "$URI" else {name[1:]}
            value = f'($rr:env?("{name}"), {value})[1]' if initial else f'$rr:env?("{name}")'
            value += " ! xs:untypedAtomic(.)" if end > 1 and not initial else ""
            if end > 1 and initial:
                value = f'if ($rr:env?("{name}") => exists()) then xs:untypedAtomic({value}) else {value}'
        kind = "".join(map(str, tokens[1:end]))
        return f"declare function {self._getter(name)}($rr:env){kind} {{ {bound}({value}) }};"

    def _getter(self, variable: str) -> str:
        return f"rr:variable{list(self._variables).index(variable)}"

    def _bindings(self, tokens: list[Token], hidden: set[str]) -> str:
        used = {token.text for level in levels(tokens) for token in level} - hidden
        return "".join(
            f"let {name} := {self._getter(name)}($rr:env) return " for name in self._variables if name in used
        )

    def _rewrite(self, tokens: list[Token]) -> None:
        ours = {self._resolved(name) for name in FUNCTIONS}
        for name, following in list(calls(tokens)):
            namespace, _, local = (resolved := self._resolved(name.text)).rpartition(" ")
            if namespace == "fn" and local in _SUPPLIED:
                name.text = f"rr:{local}"
                if following[0].kind == "(" and not following[0].inner and local.endswith("uri"):
                    following[0].inner = [Token("symbol", ".", name.line)]
            elif resolved not in ours and resolved not in self._own:
                is_known = namespace in _STANDARD or name.text.startswith(("rr:", "Q{")) or "//www.w3.org/" in namespace
                if not is_known or (namespace == "map" and self._is_marklogic) or local == "function-lookup":
                    problem = f"{self._name}, line {name.line}: the function {name.text} is not available"
                    raise JobError(problem, "docs/corb.md lists those of MarkLogic's that are.")
                continue
            if following[0].kind == "(":
                following[0].after = f"{', ' * bool(following[0].inner)}$rr:env{following[0].after}"
            elif following[-1].text.isdigit():
                following[0].text, following[1].text = "(", "?, " * int(following[1].text) + "$rr:env)"
        for level in levels(tokens):
            for token, next_one, third in zip(level, level[1:], [*level[2:], level[0]] if level else [], strict=False):
                if token.text == "try" and next_one.kind == "{":
                    next_one.after = "}" + _RETHROW
                elif token.text == "catch" and next_one.kind == "(" and third.kind == "{" and next_one.inner:
                    third.text = f"{{ let {next_one.inner[0].text} := <error>{{$err:description}}</error> return ("
                    next_one.text, next_one.inner, next_one.after, third.after = " *", [], "", ")" + third.after
                elif token.text == "as" and next_one.text == "cts:query":
                    next_one.text = "item()"


def _acts(name: Token) -> bool:
    return name.text in ("xdmp:log", "fn:error", "error")
