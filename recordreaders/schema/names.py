"""Distinct names, also for readers that ignore case."""

from collections.abc import Iterable


class Names:
    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {name.casefold() for name in taken}
        self._last_number: dict[str, int] = {}

    def __contains__(self, name: str) -> bool:
        return name.casefold() in self._taken

    def claim(self, wanted: str) -> str:
        """The name itself if it is free, or else with the next number that is."""
        name, folded = wanted, wanted.casefold()
        while name in self:
            self._last_number[folded] = self._last_number.get(folded, 1) + 1
            name = f"{wanted}_{self._last_number[folded]}"
        self._taken.add(name.casefold())
        return name
