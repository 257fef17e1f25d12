"""Fonts of this machine, for letters that the report's own lack."""

import shutil
import subprocess
from functools import cache


@cache
def font_with(letter: str) -> str | None:
    """The file of a TrueType or OpenType font that has it, by fontconfig; TrueType first."""
    if not shutil.which("fc-list") or not letter.isprintable():
        return None
    wanted = f":charset={ord(letter):x}:outline=true:color=false:index=0"
    listed = subprocess.run(["fc-list", "--format=%{fontformat}|%{file}\n", wanted], capture_output=True).stdout
    lines = sorted(listed.decode(errors="replace").splitlines())
    files = [line.removeprefix(kind) for kind in ("TrueType|", "CFF|") for line in lines if line.startswith(kind)]
    return next((file for file in files if not set(file) & set('[]"\\{}%#~')), None)
