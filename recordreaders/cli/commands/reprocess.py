"""Apply a Python, XSLT or XQuery module to each chosen document, exactly once."""

import argparse
import sys
from typing import Any

from recordreaders.cli import arguments as shared
from recordreaders.cli import choosing
from recordreaders.cli.console import Console, log
from recordreaders.cli.output_arguments import add_output_arguments, output_options
from recordreaders.errors import JobError

_OWN = """init before after again restart dry_run read_only rate batch_size to to_table keep_unchanged source_table id
    column output""".split()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s STORE MODULE [options]\n       %(prog)s STORE COLLECTION MODULE [THREADS [SELECTOR ...]]"
    parser.add_argument("inputs", nargs="*", metavar="STORE MODULE", help="a store or a dump; x.py, x.xsl or x.xqy")
    add = (group := parser.add_argument_group("the run")).add_argument
    choosing.add_parameter_argument(group)
    add("--init", metavar="MODULE", help="a step to run once, before the documents are chosen")
    add("--before", metavar="MODULE", help="a step to run once, before the first document")
    add("--after", metavar="MODULE", help="and one for after the last")
    add("--dry-run", action="store_true", help="show the differences for a few documents, and write nothing")
    add("--show", type=int, default=5, metavar="N", help="how many those are; default: 5")
    add("--again", action="store_true", help="repeat a run that has finished")
    add("--restart", action="store_true", help="give up an unfinished run, and do all its documents anew")
    add("--read-only", action="store_true", help="for exports: keep no progress, and allow no change")
    add("--rate", type=float, metavar="N", help="at most so many documents a second")
    add("--batch-size", type=int, metavar="N", help="the most documents in a transaction; default: 500")
    add("--options-file", action="append", default=[], metavar="FILE", help="Corb's, in a .properties file")
    add("-D", dest="definitions", action="append", default=[], metavar="KEY=VALUE", help="one of Corb's options")
    add = parser.add_argument_group("from one place to another").add_argument
    add("--to", metavar="TARGET", help="where the changed documents go: a store, x.xml or jdbc:...")
    add("--keep-unchanged", action="store_true", help="send the other chosen documents there too")
    add("--id", metavar="PATH", help="in a dump: as for load; in a JDBC table: the key column, by default uri")
    add("--column", metavar="NAME", help="a JDBC table's column of XML; default: content")
    add("--source-table", metavar="NAME", help="the JDBC table to read; default: documents")
    add("--to-table", metavar="NAME", help="the JDBC table to write; default: documents")
    choosing.add_choice_arguments(parser, has_xpath_options=True)
    add_output_arguments(parser)
    shared.add_input_arguments(parser)
    shared.add_run_arguments(parser)


def run(arguments: argparse.Namespace, console: Console) -> None:
    from recordreaders.api.reprocess import reprocess

    options = shared.job_options(arguments) | shared.run_options(arguments, console) | output_options(arguments)
    options |= choosing.choice_options(arguments) | {key: getattr(arguments, key) for key in _OWN}
    options |= {
        "parameters": choosing.parameters_from(arguments),
        "dry_run": arguments.dry_run * max(arguments.show, 1),
    }
    corb, notes = _corb_arguments(arguments)
    options = corb | {key: value for key, value in options.items() if value not in (None, [], {})}
    if not {"store", "module"} <= options.keys():
        raise JobError("a store and a module are needed", "Run: recordreaders reprocess STORE MODULE")
    summary = reprocess(options.pop("store"), options.pop("module"), **options)
    sys.stdout.buffer.write(summary.differences.encode(errors="backslashreplace"))
    sys.stdout.flush()
    summary.notes += notes
    if summary.is_dry_run or summary.was_finished:  # a line of counts would mislead
        console.report(summary)
        log.info("\n".join(summary.notes))
    else:
        console.summarize(summary)


def _corb_arguments(arguments: argparse.Namespace) -> tuple[dict[str, Any], list[str]]:
    from recordreaders.model.corb import reprocess_arguments
    from recordreaders.model.properties import is_properties, read_properties

    files = [*arguments.options_file, *(word for word in arguments.inputs if is_properties(word))]
    words = [word for word in arguments.inputs if word not in files]
    if len(words) <= 2 and not (files or arguments.definitions):
        return dict(zip(("store", "module"), words, strict=False)), []
    files += filter(None, [read_properties([], arguments.definitions).get("OPTIONS-FILE")])
    properties = read_properties(files, arguments.definitions) | {"OPTIONS-FILE": ""}
    return reprocess_arguments([words[0], "", words[1]] if len(words) == 2 else words, properties)
