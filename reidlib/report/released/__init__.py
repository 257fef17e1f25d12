"""What users' copies of the released notebooks and prose rely on. Never remove a line."""

from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "reidlib.matching.graph": "engine.neighbours",
    "reidlib.matching.kmeans": "core.kmeans",
    "reidlib.matching.mahalanobis": "core.metrics",
    "reidlib.matching.metrics": "methods.metrics",
    "reidlib.matching.practice": "core.validation",
    "reidlib.matching.space": "engine.space",
    "reidlib.matching.tuning": "methods.tuning",
    "reidlib.report.facts": "report.released.helpers",
    "reidlib.report.findings": "report.results.findings",
    "reidlib.report.plots": "report.figures.plots",
    "reidlib.report.portraits": "report.figures.features",
    "reidlib.report.ranklists": "report.figures.ranklists",
    "reidlib.report.summary": "report.study.summary",
    "reidlib.report.tables": "report.latex.tables",
    "reidlib.report.study.facts": "report.released.helpers",
    "reidlib.report.study.failures": "report.released.helpers",
    "reidlib.report.study.findings": "report.results.findings",
    "reidlib.report.study.headline": "report.results.headline",
    "reidlib.report.study.original": "report.results.original",
}
RENAMED = {"Merit": "Accuracy", "obstacle": "why_not"}

# Those notebooks do not declare the table of a method, the format of a number, or every comparison of the prose.
NOTEBOOKS = ("01_data", "02_baselines", "03_mahalanobis_pca", "04_reranking", "05_tuning", "06_beyond")
PAIRS = [("unit-length", "euclidean"), ("k-reciprocal", "euclidean"), ("mahalanobis", "standardised")]
FORMATS = {"tuning_gap": "points", "top1_lead": "signed points", "top20_lead": "signed points"}


def undeclared_table(notebook: str, method: str) -> str:
    if method.startswith("ablation-"):
        return "ablation"
    return "results" if notebook in NOTEBOOKS[:-1] else "beyond"


def undeclared_format(note: str) -> str:
    return "percent" if note.endswith("_share") else FORMATS.get(note, "")


class OldNames(Loader):
    """An import hook, which makes each moved module when it is first asked for."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, old: ModuleType) -> None:
        new = import_module(f"reidlib.{MOVED[old.__name__]}")
        vars(old)["__getattr__"] = lambda name: getattr(new, RENAMED.get(name) or name)
