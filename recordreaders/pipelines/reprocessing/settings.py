"""What a run is asked to do."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from recordreaders.modules.module import Module
from recordreaders.pipelines.choosing import Choice
from recordreaders.pipelines.reprocessing.batches import Application

_KINDS = {
    "process": ("PROCESS-MODULE", "XQUERY-MODULE"),
    "before": ("PRE-BATCH-MODULE",),
    "after": ("POST-BATCH-MODULE",),
}
SUPPLIED = ("URIS_TOTAL_COUNT", "URIS_BATCH_REF")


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

    def applying(self, step: str | None, total: int, announced: list[str]) -> Application:
        """With what Corb's selector has returned before its count: options for modules, and a reference."""
        module = self.steps[step] if step else self.application.module
        parameters: dict[str, Any] = {"URIS_TOTAL_COUNT": total} if "URIS_TOTAL_COUNT" in _declared(module) else {}
        for text in announced:
            kind, _, name = text.partition("=")[0].partition(".")
            if not (kind.endswith("-MODULE") and "=" in text):
                parameters["URIS_BATCH_REF"] = text
            elif kind in _KINDS.get(step or "process", ()):
                parameters[name] = text.partition("=")[2]
        module = replace(module, parameters={**parameters, **module.parameters})
        module.check()
        if step:
            return Application(module, self.application.source, may_write=self.application.may_write)
        return replace(self.application, module=module)


def _declared(module: Module) -> set[str]:
    return module.compiled().declared
