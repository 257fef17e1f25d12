"""`reidlib compare`: feature files against one another, or a paper's main table."""

from argparse import Action, ArgumentParser, Namespace
from pathlib import Path
from typing import Any, NamedTuple

from reidlib.checks.errors import InputError
from reidlib.commands.flags import DATA_HELP, Add, add_data_flags, add_method_flags, add_protocol_flags, path
from reidlib.commands.scoring import print_json, scored
from reidlib.data.files import replacing, require_free
from reidlib.data.sources import files_of
from reidlib.scoring.compare import CAVEAT, Comparison, compare
from reidlib.scoring.runs import compare_runs
from reidlib.scoring.scores import Scores
from reidlib.scoring.storage import summarise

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
    distances: Path | None


class _InOrder(Action):
    """A --method belongs to the --data-set before it."""

    def __call__(self, parser: ArgumentParser, options: Namespace, values: Any, flag: str | None = None) -> None:
        options.named = [*(options.named or []), (flag, *values)]


def add_flags(add: Add) -> None:
    add("sources", type=path, nargs="*", metavar="DATA", help=f"the baseline, then the others; each is {DATA_HELP}")
    add("--distances", type=path, nargs="+", metavar="FILE", help="matrices to compare; DATA gives the labels")
    in_order = {"action": _InOrder, "dest": "named", "nargs": "+"}
    add(
        "--data-set",
        **in_order,
        metavar=("NAME", "LABELS"),
        help="start a data set; with LABELS, its runs are distances",
    )
    add("--method", **in_order, metavar=("NAME", "DATA"), help="a row of the main table, with a file for each seed")
    add_method_flags(add)
    add_data_flags(add)
    add_protocol_flags(add)
    add("--measures", type=lambda text: text.split(","), metavar="A,B", help="such as rank1,mAP,mAP_at_R,tpr@0.01")
    add("--json", action="store_true", help="print one JSON object instead of a table")
    add("--latex", type=path, metavar="FILE", help="also write the table as booktabs LaTeX")
    add("--force", action="store_true", help="overwrite that file")


def run(options: Namespace) -> None:
    runs = _named_runs(options) if options.named else _plain_runs(options.sources, options.distances)
    if len({(run.source.resolve(), run.distances and run.distances.resolve()) for run in runs}) < len(runs):
        raise InputError("the same data is named twice")
    inputs = [file for run in runs for file in (*files_of(run.source), run.distances)]
    if options.latex:
        require_free(options.latex, options.force, inputs)
    results: dict[str, dict[str, list[Scores]]] = {}
    protocol_uses = 0
    for data_set, method, source, distances in runs:
        loaded, _, scores, groups = scored(options, source, distances, [options.latex])
        protocol_uses, mark = protocol_uses + loaded.took_protocol, " (synthetic)" * loaded.data.synthetic
        del loaded  # one set of features in memory at a time
        data_set, method = (data_set + mark, method) if options.named else (data_set, method + mark)
        parts = {data_set: scores} | {
            f"{data_set} {options.by} {label}".lstrip(): part for label, part in groups.items()
        }
        for name, part in parts.items():
            results.setdefault(name, {}).setdefault(method, []).append(part)
    if options.protocol and not protocol_uses:
        raise InputError("each file has its own split, so --protocol does not apply")

    if options.named:
        table = compare_runs(results, measures=options.measures)
        text, latex, content = repr(table), table.to_latex(), table.to_dict()
    else:
        text, latex, content = _pairwise(results, options.measures)
    print_json(content) if options.json else print(text)
    if options.latex:
        with replacing(options.latex) as scratch:
            scratch.write_text(latex, "utf-8")


def _plain_runs(sources: list[Path], matrices: list[Path] | None) -> list[Run]:
    files = matrices or sources
    if not sources or len(files) < 2 or len(sources) not in (1, len(files)):
        raise InputError(
            "compare takes two or more DATA; or one, with two or more --distances; or --method NAME DATA ..."
        )
    short = len({file.name for file in files}) == len(files)
    return [
        Run("", file.name if short else str(file), sources[number % len(sources)], file if matrices else None)
        for number, file in enumerate(files)
    ]


def _named_runs(options: Namespace) -> list[Run]:
    if options.sources or options.distances:
        raise InputError("with --method, every file follows the name of its method")
    runs: list[Run] = []
    data_set, labels = "Results", None
    for flag, name, *given in options.named:
        files = list(map(path, given))
        if flag == "--data-set" and len(files) < 2:
            data_set, labels = name, files[0] if files else None
        elif flag == "--method" and files:
            runs += [Run(data_set, name, labels or file, labels and file) for file in files]
        else:
            raise InputError("write --data-set NAME, perhaps with one file of labels, then --method NAME DATA ...")
    if options.named[-1][0] != "--method":
        raise InputError(f"no --method follows --data-set {data_set}")
    return runs


def _pairwise(
    results: dict[str, dict[str, list[Scores]]], measures: list[str] | None
) -> tuple[str, str, dict[str, Any]]:
    """Text, LaTeX and JSON: the whole, and under --by each part."""
    named = {part: {name: scores for name, (scores,) in methods.items()} for part, methods in results.items()}
    tables = {part: compare(scores, measures=measures) for part, scores in named.items()}

    def content(part: str, table: Comparison) -> dict[str, Any]:
        tests = {
            name: {m: table.difference(name, m)._asdict() for m in table.measures} for name in list(named[part])[1:]
        }
        scores = {name: summarise(scores, intervals=True) for name, scores in named[part].items()}
        return {"baseline": table.baseline, "scores": scores, "differences": tests}

    whole, *parts = (content(part, table) for part, table in tables.items())
    by = {"by": dict(zip(list(tables)[1:], parts, strict=True))} if parts else {}
    text = "\n\n".join(f"{part}\n" * bool(part) + repr(table) for part, table in tables.items())
    latex = "\n".join(f"% {' '.join(part.split())}\n" * bool(part) + table.to_latex() for part, table in tables.items())
    return text, latex, whole | by | {"tests": CAVEAT}
