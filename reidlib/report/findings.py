"""Every notebook's record, gathered into the report's three families of comparisons."""

from pathlib import Path
from typing import Any

from reidlib.errors import InputError
from reidlib.report.record import Method, Record
from reidlib.scoring.compare import Comparison

STUDY_NOTEBOOKS = ("01_data", "02_baselines", "03_mahalanobis_pca", "04_reranking", "05_tuning")
NOTEBOOKS = (*STUDY_NOTEBOOKS, "06_beyond")
ABLATION = "ablation-"
# What the prose compares, besides each method with its table's baseline.
FURTHER_PAIRS = {
    "results": [
        ("mahalanobis", "standardised"),
        ("mahalanobis-shrunk", "mahalanobis"),
        ("pca-mahalanobis", "mahalanobis"),
        ("rerank-mahalanobis", "rerank"),
        ("one-at-a-time", "rerank"),
        ("tuned", "rerank"),
    ],
    "beyond": [(name, "k-reciprocal") for name in ("ca-jaccard", "gcr", "auto")],
    "ablation": [],
}


class Findings:
    """Reads `records/` in the run's folder. Methods from a user's own notebooks join the "beyond" table."""

    def __init__(self, out: Path, data_hash: str) -> None:
        self.data_hash = data_hash
        self.methods: dict[str, Method] = {}
        self.notes: dict[str, Any] = {}
        self.skipped: dict[str, str] = {}
        self.warnings: list[str] = []
        rows: dict[str, list[str]] = {"results": ["euclidean"], "beyond": ["euclidean"], "ablation": []}
        others = sorted({path.stem for path in (out / "records").glob("*.json")} - set(NOTEBOOKS))
        for notebook in (*NOTEBOOKS, *others):
            record = _read(out, notebook, data_hash)
            for name, method in record.methods.items():
                if name not in self.methods:
                    self.methods[name] = method
                    table = "results" if notebook in STUDY_NOTEBOOKS else "beyond"
                    rows["ablation" if name.startswith(ABLATION) else table].append(name)
                elif notebook in others and abs(method.scores.mean_ap - self.methods[name].scores.mean_ap) > 5e-4:
                    raise InputError(f"{notebook} scores another method under the name {name!r}, which is taken")
            self.notes |= record.notes
            self.skipped |= record.skipped
            self.warnings += [warning for warning in record.warnings if warning not in self.warnings]
        self.rows = {table: list(dict.fromkeys(names)) for table, names in rows.items() if names}
        self.tables = {
            table: Comparison({name: self.methods[name].scores for name in names}, names[0], FURTHER_PAIRS[table])
            for table, names in self.rows.items()
        }

    def pairs(self, table: str) -> list[tuple[str, str]]:
        baseline, *names = self.rows[table]
        return [(name, baseline) for name in names] + FURTHER_PAIRS[table]


def _read(out: Path, notebook: str, data_hash: str) -> Record:
    path = out / "records" / f"{notebook}.json"
    if not path.exists():
        raise InputError(f"run the notebook {notebook} first: {out} holds no record of it")
    record = Record.read(path)
    if record.data_hash != data_hash:
        raise InputError(f"run the notebook {notebook} again: its record in {out} is from other data")
    return record
