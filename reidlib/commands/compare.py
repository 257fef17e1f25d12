"""`reidlib compare`: feature files against one another, a method against none, or a paper's main table."""

from argparse import ArgumentParser, Namespace
from collections import defaultdict
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np

from reidlib.checks.errors import InputError
from reidlib.commands.evaluate import baseline_of, check_plot, scored, write_latex, write_plot
from reidlib.commands.flags import (
    DATA_HELP,
    Add,
    add_data_flags,
    add_method_flags,
    add_protocol_flags,
    add_result_flags,
    listed,
    method_settings,
    path,
)
from reidlib.commands.output import print_json
from reidlib.core.comparison import CAVEAT, compare
from reidlib.core.scores import Scores
from reidlib.core.table import Json
from reidlib.formats.benchmarks import BENCHMARKS, DRAWS_OF_PEOPLE
from reidlib.methods.main_table import compare_runs
from reidlib.methods.pipeline import STEPS, Pipeline
from reidlib.methods.rerankers import RERANKERS
from reidlib.methods.storage import summarise
from reidlib.methods.trials import join_splits

SUMMARY = "test whether results on the same images differ, or make a paper's main table"
EXAMPLES = [
    "epoch60.npz epoch120.npz --latex table.tex",
    "features.npz --rerank k-reciprocal --plot cmc.pdf",
    "labels.npz --distances theirs.npy ours.npy",
    "base.npz ours.npz --benchmark sysu --rerank k-reciprocal --and-without",
    "--data-set Market --method Base market/base*.npz --method Ours market/ours*.npz --data-set MSMT17 --method ...",
    "--method Ours ours.npz --method 'Ours + RR' ours.npz --with rerank=k-reciprocal --against Ours",
]

Results = dict[str, dict[str, list[Scores]]]  # by data set and row: the scores of each seed


class Source(NamedTuple):
    data: Path
    distances: Path | None = None


@dataclass
class Row:
    """One row of the table, on one data set."""

    data_set: str
    name: str
    sources: list[Source]  # one for each seed
    options: Namespace = field(repr=False)
    against: str | None = None


def add_flags(add: Add) -> None:
    add("sources", type=path, nargs="*", metavar="DATA", help=f"the baseline, then the others; each is {DATA_HELP}")
    add(
        "--distances",
        type=path,
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="matrices to compare; DATA gives the labels",
    )

    def in_order(flag: str, **settings: object) -> None:
        """These flags fill one list, as each belongs to the one before it."""
        add(flag, action="append", dest="table", type=partial(Word, flag), **settings)

    in_order(
        "--data-set",
        nargs="+",
        metavar=("NAME", "LABELS"),
        help="start a data set; with LABELS, its runs are distances",
    )
    in_order("--method", nargs="+", metavar=("NAME", "DATA"), help="a row of the main table, with a file for each seed")
    in_order(
        "--with",
        nargs="+",
        metavar="FLAG=VALUE",
        help="flags for the last row or data set alone, such as rerank=k-reciprocal, model=mine.onnx or benchmark=sysu",
    )
    in_order(
        "--against", nargs=1, metavar="NAME", help="the row that the last one is tested against (default the first)"
    )
    add("--and-without", action="store_true", help="give each row twice: without the method, and then with it")
    _add_row_flags(add)
    add("--measures", type=listed, metavar="A,B", help="such as rank1,mAP,mAP_at_R,tpr@0.01")
    add_result_flags(add)


def _add_row_flags(add: Add) -> None:
    add_method_flags(add)
    add_data_flags(add)
    add_protocol_flags(add)


class Word(NamedTuple):
    """A word of the command, and the flag that it follows."""

    flag: str
    text: str


def run(options: Namespace) -> None:
    check_plot(options)
    rows = _named_rows(options) if options.table else _plain_rows(options)
    is_main_table = bool(options.table) or (options.and_without and len(rows) > 1)
    if options.and_without or (len(rows) == 1 and not options.table):
        rows = [each for row in rows for each in _without_and_with(row)]
    _require_distinct(rows)
    results = _results(rows, is_main_table)
    if is_main_table:
        table = compare_runs(results, {row.name: row.against for row in rows if row.against}, measures=options.measures)
        text, latex, content = repr(table), table.to_latex(caption=True), table.to_dict()
    else:
        text, latex, content = _pairwise(results, options.measures)
    if options.latex:
        write_latex(options, latex)
    if options.plot:
        curves = {
            f"{data_set}: {name}" if len(results) > 1 and data_set else name: join_splits(seeds)
            for data_set, methods in results.items()
            for name, seeds in methods.items()
        }
        write_plot(options, curves)
    if options.json:
        print_json(options, content)
    else:
        print(text)


def _plain_rows(options: Namespace) -> list[Row]:
    data, matrices = options.sources, options.distances
    files = matrices or data
    has_method = options.auto or Pipeline(**method_settings(options)) != Pipeline()
    if not data or len(data) not in (1, len(files)) or (len(files) < 2 and (matrices or not has_method)):
        raise InputError(
            "compare takes two or more DATA; one, with a method such as --rerank, or with two or more --distances; "
            "or --method NAME DATA ..."
        )
    names = [file.name for file in files]
    if len(set(names)) < len(names):
        names = [str(file) for file in files]
    if matrices:
        sources = [Source(data[place] if len(data) > 1 else data[0], matrix) for place, matrix in enumerate(matrices)]
    else:
        sources = [Source(file) for file in data]
    return [Row("", name, [source], options) for name, source in zip(names, sources, strict=True)]


def _named_rows(options: Namespace) -> list[Row]:
    if options.sources or options.distances:
        raise InputError("with --method, every file follows the name of its method")
    rows: list[Row] = []
    data_set, labels, of_data_set = "", [], options
    follows = ""  # --data-set or --method, whichever came last
    for words in options.table:
        flag, (name, *rest) = words[0].flag, [word.text for word in words]
        files = [path(text) for text in rest]
        if flag == "--data-set" and len(files) < 2 and follows != flag:
            _require_new(name, [row.data_set or "Results" for row in rows])
            data_set, labels, of_data_set, follows = name, files, options, flag
        elif flag == "--method" and files:
            _require_new(name, [row.name for row in rows if row.data_set == data_set])
            sources = [Source(labels[0], file) if labels else Source(file) for file in files]
            rows.append(Row(data_set, name, sources, of_data_set))
            follows = flag
        elif flag == "--with" and follows == "--data-set":
            of_data_set = _with_flags(of_data_set, [name, *rest])
        elif flag == "--with" and follows:
            rows[-1].options = _with_flags(rows[-1].options, [name, *rest])
        elif flag == "--against" and follows == "--method":
            rows[-1].against = name
        else:
            raise InputError(
                "write --data-set NAME, perhaps with one file of labels, then --method NAME DATA ..., "
                "and after that any --with or --against"
            )
    if follows == "--data-set":
        raise InputError(f"no --method follows --data-set {data_set}")
    return rows


def _require_new(name: str, taken: list[str]) -> None:
    if name in taken:
        raise InputError(f"{name!r} is given twice; name a data set once, and in it a method once, with all its seeds")


class _FlagsOfRow(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"--with: {message}")


def _with_flags(options: Namespace, words: list[str]) -> Namespace:
    """A copy of the options, with flags that are written without their dashes."""
    parser = _FlagsOfRow(allow_abbrev=False, add_help=False)
    _add_row_flags(parser.add_argument)
    changed = copy(options)
    if any(word.startswith(("model=", "weights=")) for word in words):  # in place of the others' network, not beside it
        changed.model, changed.weights, changed.size, changed.pixels = [], None, None, None
    return parser.parse_args([f"--{word}" for word in words], changed)


def _without_and_with(row: Row) -> list[Row]:
    options = row.options
    method = Pipeline(**method_settings(options))
    if method == Pipeline() and not options.auto:
        raise InputError("--and-without needs a method, such as --rerank k-reciprocal")
    plain = copy(options)
    vars(plain).update(dict.fromkeys(STEPS), metric=baseline_of(method).metric, auto=False)
    if options.auto:
        added = "automatic choice"
    else:
        added = RERANKERS[options.rerank].label if options.rerank else method.flags.replace("--metric ", "", 1)
    return [replace(row, options=plain), replace(row, name=f"{row.name} + {added}", against=row.name)]


def _require_distinct(rows: list[Row]) -> None:
    seen = set()
    for row in rows:
        for data, distances in row.sources:
            run = data.resolve(), distances and distances.resolve(), repr(sorted(vars(row.options).items()))
            if run in seen:
                raise InputError("the same data is named twice, with the same method")
            seen.add(run)


def _results(rows: list[Row], is_main_table: bool) -> Results:
    """Under --by, and for a benchmark that asks both ways, each part is a data set of its own."""
    results: Results = defaultdict(dict)
    took_protocol = False
    for row in rows:
        parts = defaultdict(list)
        for source in row.sources:
            loaded, _, scores, of_parts = scored(row.options, *source)
            took_protocol |= loaded.took_protocol
            mark = " (synthetic)" if loaded.data.synthetic else ""
            del loaded  # one set of features in memory at a time
            title = row.data_set or (scores.scope.benchmark or "Results" if is_main_table else "")
            title, name = (title + mark, row.name) if is_main_table else (title, row.name + mark)
            parts[title].append(scores)
            for label, part in of_parts.items():
                parts[" ".join(filter(None, [title, row.options.by, str(label)]))].append(part)
        for title, runs in parts.items():
            results[title][name] = [join_splits(runs)] if _are_splits(runs, row.options.benchmark) else runs
    if any(row.options.protocol for row in rows) and not took_protocol:
        raise InputError("each file has its own split, so --protocol does not apply")
    return results


def _are_splits(runs: list[Scores], benchmark: str | None) -> bool:
    """And not seeds: where a benchmark has several splits of the people, each often has its own feature file."""
    if not benchmark or BENCHMARKS[benchmark].scoring.get("draw") not in DRAWS_OF_PEOPLE:
        return False
    queries = [scores.query_ids if scores.query_files is None else scores.query_files for scores in runs]
    return not all(np.array_equal(np.sort(queries[0]), np.sort(other)) for other in queries[1:])


def _pairwise(results: Results, measures: list[str] | None) -> tuple[str, str, Json]:
    """Rows with one run each, on the whole and then on each part: as text, as LaTeX, and for JSON."""
    text = latex = ""
    parts = {}
    for part, methods in results.items():
        scores = {name: runs[0] for name, runs in methods.items()}
        table = compare(scores, measures=measures)
        text += f"\n\n{part}\n{table!r}" if part else repr(table)
        latex += table.to_latex(caption=f"{part[:1].upper()}{part[1:]}." if part else True)
        parts[part] = {
            "baseline": table.baseline,
            "scores": {
                name: summarise(each, intervals=True) | {"method": each.scope.method} for name, each in scores.items()
            },
            "differences": {
                name: {m: table.difference(name, m)._asdict() for m in table.measures} for name in list(scores)[1:]
            },
        }
    content = parts.pop("") | {"tests": CAVEAT}
    if parts:
        content["by"] = parts
    return text, latex, content
