"""Fonts of this machine, for letters that the report's own lack."""

import re
import shutil
import subprocess
from functools import cache

TEX_SPECIALS = r'[][\\"{}%#~]'


@cache
def font_with(letter: str) -> str | None:
    """The file of a TrueType or OpenType font that has it, by fontconfig; TrueType first."""
    if not shutil.which("fc-list") or not letter.isprintable():
        return None
    for kind in ("TrueType", "CFF"):
        wanted = f":charset={ord(letter):x}:fontformat={kind}:outline=true:color=false:index=0"
        listed = subprocess.run(["fc-list", "--format=%{file}\n", wanted], capture_output=True, errors="replace")
        for file in sorted(listed.stdout.splitlines()):
            if not re.search(TEX_SPECIALS, file):
                return file
    return None
