"""What a run is asked to do."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from recordreaders.errors import JobError, quoted, suggest
from recordreaders.modules.module import Module
from recordreaders.pipelines.choosing import Choice
from recordreaders.pipelines.reprocessing.batches import Application

_KINDS = {
    "process": ("PROCESS-MODULE", "XQUERY-MODULE"),
    "before": ("PRE-BATCH-MODULE",),
    "after": ("POST-BATCH-MODULE",),
}
_TOTAL, _BATCH_REFERENCE = "URIS_TOTAL_COUNT", "URIS_BATCH_REF"
_SECONDS_IN_A_PACED_BATCH = 0.25


@dataclass(frozen=True)
class Settings:
    application: Application
    choice: Choice
    steps: Mapping[str, Module]  # by when they run: "init" (before the documents are chosen), "before" and "after"
    batch_size: int
    least_for_steps: int = 0  # with fewer documents, "before" and "after" are left out

    @property
    def modules(self) -> list[Module]:
        return [self.application.module, *self.steps.values(), *filter(None, [self.choice.selector])]

    @property
    def name(self) -> str:
        """Of the run. It does not depend on the modules' code, so that a corrected module goes on with the rest."""
        module, choice = self.application.module, self.choice
        parameters = sorted((name, str(value)) for name, value in module.parameters.items())
        chosen = sorted(choice.selection.collections), choice.selection.prefix, choice.condition, bool(choice.listed)
        facts = module.name, parameters, chosen, choice.selector and choice.selector.name
        return f"reprocess {hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]}"

    @property
    def digest(self) -> str:
        return hashlib.sha256("".join(module.digest for module in self.modules).encode()).hexdigest()

    @property
    def needs_total(self) -> bool:
        """Whether the documents must be counted before the first is done."""
        early = [self.application.module, *filter(None, [self.steps.get("before")])]
        return ("before" in self.steps and self.least_for_steps > 0) or any(map(_takes_total, early))

    def has_step(self, step: str, total: int | None) -> bool:
        return step in self.steps and (total is None or total >= self.least_for_steps)

    def paced(self, seconds_each: float) -> "Settings":
        """Each worker takes so long for a document, and commits often."""
        batch_size = max(1, min(self.batch_size, int(_SECONDS_IN_A_PACED_BATCH / seconds_each)))
        return replace(self, application=replace(self.application, seconds_each=seconds_each), batch_size=batch_size)

    def check_modules(self, parameters: Iterable[str]) -> None:
        """Before any document is touched. Some module must take each of `parameters`."""
        selector = self.choice.selector
        for module in self.modules:
            may_be_announced = selector and module is not selector
            module.check(module.compiled().required if may_be_announced else [_TOTAL])
        if not any(module.compiled().takes_any for module in self.modules):
            declared = {name for module in self.modules for name in module.compiled().declared}
            for name in set(parameters) - declared:
                remedy = suggest(name, declared) if declared else "Leave it out."
                raise JobError(f"no module takes the parameter {quoted(name)}", remedy)

    def applying(self, step: str | None, total: int | None, announced: list[str]) -> Application:
        """With what Corb's selector has returned before its count: options for modules, and a reference."""
        module = self.steps[step] if step else self.application.module
        parameters: dict[str, Any] = {_TOTAL: total} if total is not None and _takes_total(module) else {}
        for text in announced:
            option, equals, value = text.partition("=")
            kind, _, name = option.partition(".")
            if not (equals and kind.endswith("-MODULE")):
                parameters[_BATCH_REFERENCE] = text
            elif kind in _KINDS.get(step or "process", ()):
                parameters[name] = value
        module = replace(module, parameters={**parameters, **module.parameters})
        module.check()
        if step:
            return Application(module, self.application.source, self.application.reach)
        return replace(self.application, module=module)


def _takes_total(module: Module) -> bool:
    return _TOTAL in module.compiled().declared
