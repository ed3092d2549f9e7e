"""A store as the target of a sync."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from recordreaders.stores.database import DatabaseStore
from recordreaders.stores.document import Document, Entry
from recordreaders.stores.store import Selection, Store
from recordreaders.stores.transaction import Transaction

_WRITER = "sync"
Slots = Mapping[str, Any]  # by URI: where a document is, or is to go


class Written(NamedTuple):
    refused: dict[str, str]  # why, by URI
    receipt: Any = None  # for `accept`


class Target:
    """Picklable. Tasks call `find`, `copy_new` and `write`, and the driver the rest. By itself, one that is empty."""

    def __init__(self, name: str, store: Store | None = None) -> None:
        self.name, self.store = name, store
        self.notes: list[str] = []

    def slots(self, uris: Sequence[str]) -> Slots:
        return {}

    def find(self, uris: Sequence[str], slots: Slots) -> dict[str, Entry]:
        return self.store.find(uris) if self.store else {}

    def copy_new(self, source: Store, uris: Sequence[str]) -> bool:
        """A quicker way than `write`, for all or none of them."""
        return False

    def write(self, documents: Sequence[Document], slots: Slots, keeps_existing: bool) -> Written:
        """A task that is run again may repeat it."""
        raise NotImplementedError

    def accept(self, receipt: Any) -> None:
        pass

    def uris(self, selection: Selection) -> Iterator[str]:
        return self.store.uris(selection) if self.store else iter(())

    def delete(self, uris: Sequence[str]) -> int:
        raise NotImplementedError

    def commit(self) -> None:
        pass

    def close(self) -> None:
        if self.store:
            self.store.close()


class DatabaseTarget(Target):
    store: DatabaseStore

    def copy_new(self, source: Store, uris: Sequence[str]) -> bool:
        return self.store.copy_new(_WRITER, source, uris)

    def write(self, documents: Sequence[Document], slots: Slots, keeps_existing: bool) -> Written:
        def work(transaction: Transaction) -> Written:
            locked = transaction.lock([document.uri for document in documents])
            wanted = [document for document in documents if not (keeps_existing and document.uri in locked)]
            return Written(transaction.put(wanted, locked))

        return self.store.write(_WRITER, work)

    def delete(self, uris: Sequence[str]) -> int:
        return self.store.write(_WRITER, lambda transaction: transaction.delete(uris))
