"""Copying between stores."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import fields
from typing import Any, Unpack, cast

import msgspec

from recordreaders.engines.choice import open_engine
from recordreaders.engines.local import usable_cores
from recordreaders.engines.processes import ProcessEngine
from recordreaders.errors import JobError, StorageError, quoted, suggest
from recordreaders.model.properties import is_properties, read_properties
from recordreaders.model.sizes import parse_size
from recordreaders.modules.functions import inheritable
from recordreaders.modules.module import Named, find_module
from recordreaders.pipelines.choosing import ChoiceOptions, take_choice
from recordreaders.pipelines.engine import Engine
from recordreaders.pipelines.rejects import RejectsFile
from recordreaders.pipelines.summary import Summary
from recordreaders.pipelines.syncing.rewriting import Rewriting
from recordreaders.pipelines.syncing.run import Conduct, Sync, SyncSummary
from recordreaders.pipelines.syncing.task import Copier, Mode
from recordreaders.sinks.publishing import locked
from recordreaders.sinks.sql.addresses import is_database, is_postgres, without_password
from recordreaders.sinks.storage import unwritable
from recordreaders.stores.database import NoStoreError
from recordreaders.stores.files import is_files, is_package
from recordreaders.stores.files.folder_target import FolderTarget
from recordreaders.stores.files.metadata import PROPERTIES_ONLY, Layout
from recordreaders.stores.files.opening import holds_packages, open_files, state_of
from recordreaders.stores.files.package_target import PackageTarget
from recordreaders.stores.files.target import FileTarget
from recordreaders.stores.opening import database_class, open_database, open_store
from recordreaders.stores.target import DatabaseTarget, Target

Path = str | os.PathLike[str]
_DROPPABLE = ("collections", "permissions", "properties", "quality")
_FORMATS = ("xml", "text", "binary", "json", PROPERTIES_ONLY)


class SyncOptions(ChoiceOptions, total=False):
    strip_prefix: str | None
    strip_suffix: str | None
    uri_prefix: str | None
    uri_suffix: str | None
    encode_uris: bool | None
    add_collections: str | Sequence[str]
    add_permissions: Sequence[tuple[str, str]]
    drop: str | Sequence[str]
    skip_formats: str | Sequence[str]
    transform: Named | None
    parameters: Mapping[str, Any] | None
    skip_existing: bool | None
    delete: bool | None
    verify: bool | None
    dry_run: bool | None
    layout: Layout | None
    max_size: int | str | None
    needs_metadata: bool | None
    as_packages: bool | None
    records_per_second: float | None
    bytes_per_second: float | str | None
    workers: int | None
    split_size: int | str | None
    engine: Any
    rejects: Path | None
    max_rejects: int | None
    on_progress: Callable[[Summary], None] | None
    on_difference: Callable[[str, str], None] | None


def sync(*names: Path, properties: Mapping[str, str] | None = None, **options: Unpack[SyncOptions]) -> SyncSummary:
    """Copy the documents that differ from a source store to a target store.

    Names that end in .properties are XQSync's settings. `properties` beats those, and options beat both.
    With `verify` or `dry_run` nothing is written, and the summary counts the `differences`.
    """
    given, notes = _arguments([os.fspath(name) for name in names], properties or {}, options)
    source, target = given["source"], given["target"]
    if given.get("layout") == "mlcp" and is_files(target) and not target.lower().endswith(".zip"):
        target = os.path.join(target, "archive.zip")
    mode: Mode = "verify" if given.get("verify") else "dry_run" if given.get("dry_run") else "copy"
    rewriting, choice = _rewriting(given), take_choice(given, given.get("parameters"))
    _check(source, target, given)
    if given.get("delete") and (choice.condition or choice.names_uris):
        raise JobError(
            "--delete cannot tell which documents of the target are meant", "Choose by collection or directory."
        )
    with ExitStack() as stack:
        transform = None
        if "transform" in given:
            found = find_module(given["transform"], "transform", given.get("parameters"))
            is_local = given.get("engine", "local") == "local"
            transform = stack.enter_context(inheritable(found)) if is_local else found
        engine = _engine(source, target, given, stack, notes)
        if transform:
            transform.check()
        as_packages = given.get("as_packages") and is_files(source)
        store = stack.enter_context(open_files(source, True) if as_packages else open_store(source))
        # To share a snapshot of SQLite is to copy the file, which only a transform or Spark needs.
        carries = isinstance(engine, ProcessEngine) and _is_sqlite(source) and not transform
        snapshot = stack.enter_context(store.snapshot(is_shared=not (engine.shares_memory or carries)))
        rejects = stack.enter_context(closing(RejectsFile(given["rejects"]))) if "rejects" in given else None
        opened = stack.enter_context(closing(_open_target(target, mode, given)))
        if isinstance(engine, ProcessEngine):  # SQLite folds its log into its file when the last connection closes
            stack.callback(engine.close)
        stack.callback(engine.settle)
        formats = tuple(given.get("skip_formats", ()))
        copier = Copier(snapshot, opened, rewriting, transform, mode, bool(given.get("skip_existing")), formats)
        conduct = {one.name: given[one.name] for one in fields(Conduct) if one.name in given}
        conduct |= {"rejects": rejects, "carries_documents": carries}
        summary = Sync(copier, choice, Conduct(**conduct), engine).run()
    summary.notes = notes + summary.notes
    return summary


@contextmanager
def through_database(target: str, resumes: bool = True) -> Iterator[str]:
    """A SQLite store that stands in for a package or a folder.

    A failed block that `resumes` leaves it for the next such block to go on with. It is named for the target's
    state, so that it cannot undo a change made to the target meanwhile.
    """
    folder, name = os.path.split(os.path.realpath(target))
    workspace = f"{folder}/.{name}.{'loading' if resumes else 'writing'}"
    _open_target(target, "dry_run", {}).close()  # one that cannot be a target is refused before the work
    with ExitStack() as stack:
        with unwritable(target):
            os.makedirs(workspace, exist_ok=True)
            stack.enter_context(locked(workspace, waits=True))
            os.makedirs(workspace, exist_ok=True)  # a run that was waited for has removed it
            if not resumes:
                stack.callback(shutil.rmtree, workspace, ignore_errors=True)
                for left in os.listdir(workspace):  # by a killed run
                    if ".db" in left:
                        os.remove(f"{workspace}/{left}")
            state = state_of(target)
            path = f"{workspace}/{state or 'new'}.db"
            if state and not os.path.exists(path):
                sync(target, f"{workspace}/filling.db", delete=True, workers=1)
                os.replace(f"{workspace}/filling.db", path)
        yield path
        if state_of(target) != state:
            raise StorageError(f"{target} has changed during the run, and was left so", "Run the command again.")
        sync(path, target, delete=True, workers=1)
        shutil.rmtree(workspace, ignore_errors=True)


def _arguments(
    names: list[str], properties: Mapping[str, str], options: Mapping[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    for key in options.keys() - SyncOptions.__optional_keys__:
        raise JobError(f"unknown argument {quoted(key)}", suggest(key, sorted(SyncOptions.__optional_keys__)))
    files = [name for name in names if is_properties(name)]
    stores, given, notes = [name for name in names if name not in files], dict[str, Any](), list[str]()
    if files or properties:
        from recordreaders.model.xqsync import sync_arguments

        given, notes = sync_arguments(read_properties(files, [f"{key}={value}" for key, value in properties.items()]))
    # An empty list of URIs chooses none.
    given |= {
        key: value
        for key, value in options.items()
        if value not in (None, [], ()) or (key == "uris" and value is not None)
    }
    given |= dict(zip(("source", "target"), stores, strict=False))
    if len(stores) not in (0, 2) or not (given.get("source") and given.get("target")):
        raise JobError("a sync needs one source and one target", "Give SOURCE TARGET, or FILE.properties with both.")
    given = {key: value for key, value in given.items() if value is not None}
    given |= {
        key: [given[key]] for key in ("add_collections", "drop", "skip_formats") if isinstance(given.get(key), str)
    }
    given |= {key: parse_size(given[key]) for key in ("max_size", "split_size", "bytes_per_second") if key in given}
    return given, notes


def _rewriting(given: Mapping[str, Any]) -> Rewriting:
    own = {one.name: given[one.name] for one in fields(Rewriting) if one.name in given}
    own |= {key: list(dict.fromkeys(own[key])) for key in ("add_collections", "add_permissions") if key in own}
    try:
        rewriting = msgspec.convert(own, Rewriting)
    except msgspec.ValidationError as error:
        raise JobError(str(error).replace("`", ""), "Correct its value.") from None
    for name in set(rewriting.drop).difference(_DROPPABLE):
        raise JobError(f"{quoted(name)} cannot be dropped", suggest(name, _DROPPABLE))
    for permission in rewriting.add_permissions:
        permission.check()
    return rewriting


def _check(source: str, target: str, given: Mapping[str, Any]) -> None:
    for name in (source, target):
        if not (is_files(name) or is_database(name) or name.lower().startswith("xcc")):
            remedy = "Give x.db, postgresql://USER@HOST/DATABASE, x.zip, or a folder with a slash at its end."
            raise JobError(f"{quoted(without_password(name), 500)} names no store", remedy)
    one, other = (name if "://" in name else os.path.realpath(name) for name in (source, target))
    if one == other or other.startswith(f"{one}/") or one.startswith(f"{other}/"):
        raise JobError("the source and the target are the same, or one is inside the other", "Name another target.")
    if "rejects" in given and os.path.realpath(given["rejects"]) in (one, other):
        raise JobError("the file of rejects would overwrite a store", "Name another file.")
    if given.get("layout", "xqsync") not in ("xqsync", "mlcp"):
        raise JobError(f"unknown layout {quoted(str(given['layout']))}", "Use xqsync or mlcp.")
    if ("max_size" in given or given.get("layout") == "mlcp") and not target.lower().endswith(".zip"):
        raise JobError("only a package has parts, or mlcp's layout", "Name a target that ends in .zip.")
    for name in set(given.get("skip_formats", ())).difference(_FORMATS):
        raise JobError(f"unknown format {quoted(name)}", suggest(name, _FORMATS))
    if given.get("records_per_second", 1) <= 0:
        raise JobError("records_per_second must be above 0", "Give a rate, or leave it out.")


def _is_sqlite(name: str) -> bool:
    return is_database(name) and not is_postgres(name)


def _engine(source: str, target: str, given: Mapping[str, Any], stack: ExitStack, notes: list[str]) -> Engine:
    workers, chosen = given.get("workers"), given.get("engine", "local")
    source_is_sqlite, target_is_sqlite = _is_sqlite(source), _is_sqlite(target)
    if chosen != "local":
        if given.keys() & {"records_per_second", "bytes_per_second"}:
            raise JobError("a cluster cannot keep to a rate", "Use --workers, or the local engine.")
        spark = stack.enter_context(open_engine(chosen, workers))
        if not (source_is_sqlite or target_is_sqlite) or cast(Any, spark).session.sparkContext.master.startswith(
            "local"
        ):
            return spark
        notes.append("SQLite cannot be shared between machines, so the driver has done the work")
    elif (workers or usable_cores()) != 1 and ("transform" in given or is_files(target) or not source_is_sqlite):
        for name in filter(is_postgres, (source, target)):
            database_class(name)  # before the fork, so that each worker need not import it
        return stack.enter_context(closing(ProcessEngine(workers)))
    return stack.enter_context(open_engine("local", workers))


def _open_target(name: str, mode: Mode, given: Mapping[str, Any]) -> Target:
    writes = mode == "copy"
    if not is_files(name):
        try:
            store = open_database(name, may_create=writes)
        except NoStoreError:
            if mode != "dry_run":
                raise
            return Target(without_password(name))
        return DatabaseTarget(store.name, store)
    if is_package(name):
        return PackageTarget(name, writes, given.get("layout"), given.get("max_size"))
    with unwritable(name):
        if not holds_packages(name):
            return FolderTarget(name, writes)
    if mode == "verify":
        return FileTarget(name, open_files(name), staging="")
    raise JobError(f"{name} holds packages", "Name one that ends in .zip, give --layout mlcp, or use another folder.")
