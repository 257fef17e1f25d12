"""`reidlib compare`: feature files against one another, or a paper's main table."""

from argparse import Namespace
from collections import defaultdict
from functools import partial
from itertools import cycle, repeat
from pathlib import Path
from typing import Any, NamedTuple

from reidlib.checks.errors import InputError
from reidlib.checks.files import replacing
from reidlib.commands.evaluate import scored
from reidlib.commands.flags import DATA_HELP, Add, add_data_flags, add_method_flags, add_protocol_flags, file_path, path
from reidlib.commands.output import print_json
from reidlib.core.comparison import CAVEAT, compare
from reidlib.methods.main_table import compare_runs
from reidlib.methods.storage import summarise

SUMMARY = "test whether results on the same images differ, or make a paper's main table"
EXAMPLES = [
    "epoch60.npz epoch120.npz --latex table.tex",
    "labels.npz --distances theirs.npy ours.npy",
    "--data-set Market --method Base market/base*.npz --method Ours market/ours*.npz --data-set MSMT17 --method ...",
]


class Run(NamedTuple):
    data_set: str
    method: str
    source: Path
    distances: Path | None = None


class _DataSetWord(str):
    """A word after --data-set. That flag and --method fill one list, as a method belongs to the data set before it."""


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
    in_order = partial(add, action="append", dest="named", nargs="+")
    in_order(
        "--data-set",
        type=_DataSetWord,
        metavar=("NAME", "LABELS"),
        help="start a data set; with LABELS, its runs are distances",
    )
    in_order("--method", metavar=("NAME", "DATA"), help="a row of the main table, with a file for each seed")
    add_method_flags(add)
    add_data_flags(add)
    add_protocol_flags(add)
    add("--measures", type=lambda text: text.split(","), metavar="A,B", help="such as rank1,mAP,mAP_at_R,tpr@0.01")
    add("--json", action="store_true", help="print one JSON object instead of a table")
    add("--latex", type=file_path, metavar="FILE", help="also write the table as booktabs LaTeX")
    add("--force", action="store_true", help="overwrite that file")


def run(options: Namespace) -> None:
    runs = _named_runs(options) if options.named else _plain_runs(options.sources, options.distances)
    if len({(run.source.resolve(), run.distances and run.distances.resolve()) for run in runs}) < len(runs):
        raise InputError("the same data is named twice")
    results: dict = defaultdict(lambda: defaultdict(list))
    took_protocol = False
    for data_set, method, source, distances in runs:
        loaded, _, scores, groups = scored(options, source, distances)
        took_protocol |= loaded.took_protocol
        if loaded.data.synthetic:
            if options.named:
                data_set += " (synthetic)"
            else:
                method += " (synthetic)"
        del loaded  # one set of features in memory at a time
        results[data_set][method].append(scores)
        for label, part in groups.items():
            results[f"{data_set} {options.by} {label}".lstrip()][method].append(part)
    if options.protocol and not took_protocol:
        raise InputError("each file has its own split, so --protocol does not apply")

    if options.named:
        table = compare_runs(results, measures=options.measures)
        text, latex, content = repr(table), table.to_latex(), table.to_dict()
    else:
        text, latex, content = _pairwise(results, options.measures)
    if options.latex:
        with replacing(options.latex) as scratch:
            scratch.write_text(latex, "utf-8")
    if options.json:
        print_json(options, content)
    else:
        print(text)


def _plain_runs(sources: list, matrices: list) -> list[Run]:
    files = matrices or sources
    if not sources or len(files) < 2 or len(sources) not in (1, len(files)):
        raise InputError(
            "compare takes two or more DATA; or one, with two or more --distances; or --method NAME DATA ..."
        )
    names = [file.name for file in files]
    if len(set(names)) < len(names):
        names = list(map(str, files))
    return list(map(Run, repeat(""), names, cycle(sources), matrices or repeat(None)))


def _named_runs(options: Namespace) -> list[Run]:
    if options.sources or options.distances:
        raise InputError("with --method, every file follows the name of its method")
    runs: list = []
    data_set, labels = "Results", []
    awaits_method = False
    for name, *words in options.named:
        files = list(map(path, words))
        is_data_set = isinstance(name, _DataSetWord)
        if any(run.data_set == name if is_data_set else run[:2] == (data_set, name) for run in runs):
            raise InputError(
                f"{name!r} is given twice; name a data set once, and in it a method once, with all its seeds"
            )
        if is_data_set and len(files) < 2 and not awaits_method:
            data_set, labels = name, files
        elif files and not is_data_set:
            runs += [Run(data_set, name, *labels, file) for file in files]  # type: ignore[call-arg]
        else:
            raise InputError("write --data-set NAME, perhaps with one file of labels, then --method NAME DATA ...")
        awaits_method = is_data_set
    if awaits_method:
        raise InputError(f"no --method follows --data-set {data_set}")
    return runs


def _pairwise(results: dict, measures: Any) -> tuple:
    """Methods with one run each, on the whole and then on each part under --by: as text, as LaTeX, and for JSON."""
    text = latex = ""
    parts = {}
    for part, methods in results.items():
        scores = {name: runs[0] for name, runs in methods.items()}
        table = compare(scores, measures=measures)
        if part:
            text += f"\n\n{part}\n"
            latex += f"\n% {' '.join(part.split())}\n"
        text += repr(table)
        latex += table.to_latex()
        parts[part] = {
            "baseline": table.baseline,
            "scores": {name: summarise(scores[name], intervals=True) for name in scores},
            "differences": {
                name: {m: table.difference(name, m)._asdict() for m in table.measures} for name in list(scores)[1:]
            },
        }
    content = parts.pop("") | {"tests": CAVEAT}
    if parts:
        content["by"] = parts
    return text, latex, content
