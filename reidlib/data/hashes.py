"""SHA-256, by which a cache or a rebuild knows that something is unchanged."""

import hashlib
import json
from pathlib import Path

from reidlib.checks.errors import reading


def hash_of(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def key_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()
