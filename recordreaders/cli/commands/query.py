"""Evaluate an XPath on each XML document of a store, and print each result after its document's URI."""

import argparse
from contextlib import closing

from recordreaders.cli import arguments as shared
from recordreaders.cli import choosing
from recordreaders.cli.console import Console


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choosing.add_store_argument(parser)
    parser.add_argument("xpath", metavar="XPATH", help="XPath 1.0, from the root element")
    parser.add_argument("--xml", action="store_true", help="give an element's markup, and not its text")
    parser.add_argument("-o", "--output", help="as for extract; default: TSV on stdout, without a header")
    parser.add_argument("--format", help="parquet, tsv, csv or jsonl; default: by the suffix")
    parser.add_argument("--overwrite", action="store_true", help="replace the output, if the run succeeds")
    parser.add_argument("--workers", type=int, metavar="N", help="default: all usable cores")
    parser.add_argument("--engine", choices=["local", "spark"], default="local", help="default: local")
    choosing.add_choice_arguments(parser)


def run(arguments: argparse.Namespace, console: Console) -> None:
    shared.import_arrow_quickly(arguments)
    from recordreaders.api.documents import query
    from recordreaders.api.options import protect_inputs
    from recordreaders.pipelines.summary import Summary
    from recordreaders.schema.tables import Layout
    from recordreaders.sinks.outputs import Output, open_sink
    from recordreaders.stores.as_input import StoreInput

    protect_inputs([StoreInput(arguments.store)], (arguments.output,))
    latest = Summary()

    def note(summary: Summary) -> None:
        nonlocal latest
        console.progress(latest := summary)

    options = choosing.choice_options(arguments) | {
        key: getattr(arguments, key) for key in ("xml", "workers", "engine")
    }
    output = Output(
        arguments.output,
        arguments.format,
        header=bool(arguments.output),
        mode="overwrite" if arguments.overwrite else "create",
    )
    with (
        closing(query(arguments.store, arguments.xpath, on_progress=note, **options)) as rows,
        closing(open_sink(output, Layout({"results": rows.schema}), None)) as sink,
    ):
        for batch in rows:
            sink.write("results", batch)
        sink.commit()
    console.summarize(latest)
