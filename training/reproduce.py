"""`make reproduce`: from CUHK03's public photographs to the report. Give the command again, and it goes on.

`fetch` needs only Python and git, so that it can run before anything is installed. `build` does the rest.
"""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tomllib
from fnmatch import fnmatch
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
PYTORCH_GB = 5 if sys.platform == "linux" else 1  # on Linux it brings NVIDIA's libraries
NO_CONNECTION = re.compile(r"connection broken|NewConnectionError|ConnectionError|Read timed out", re.IGNORECASE)
NOTICE = """\
This fine-tunes {model} on CUHK03's photographs, and builds the report from its features.
Training takes {takes}. The report takes a few minutes more.
It installs PyTorch and timm if they are missing: about {gigabytes} GB. A PyTorch that you install first is kept,
and its build for CPUs alone is far smaller. A GPU is used if there is one; DEVICE=cpu or DEVICE=cuda:1 chooses.
You can stop it at any time: the same command goes on from there.
CUHK03 is for research use only. Credit Li, Zhao, Xiao and Wang, "DeepReID", CVPR 2014, who made and labelled it,
and Zhong, Zheng, Cao and Li, CVPR 2017, for the protocol. The report shows photographs, so that holds for it too."""

Source = dict[str, Any]  # a table of the recipe: url, commit and paths


def git_hash(path: Path) -> str | None:
    """What git calls a file, or a folder of plain files."""
    if path.is_file():
        kind, content = b"blob", path.read_bytes()
    elif path.is_dir():
        files = sorted(file for file in path.glob("[!.]*") if file.is_file())
        entries = (b"100644 %s\0%s" % (os.fsencode(file.name), bytes.fromhex(git_hash(file))) for file in files)
        kind, content = b"tree", b"".join(entries)
    else:
        return None
    return hashlib.sha1(b"%s %d\0%s" % (kind, len(content), content)).hexdigest()


def differing(folder: Path, source: Source) -> list[str]:
    return [path for path, pinned in source["paths"].items() if git_hash(folder / path) != pinned]


def quietly(command: list[str | Path], failure: str) -> None:
    """Run git, and if it fails, end with one line."""
    done = subprocess.run(command, capture_output=True, errors="replace", env=os.environ | {"GIT_TERMINAL_PROMPT": "0"})
    if done.returncode:
        reason = re.search(r"^(?:fatal|error): (.*)", done.stderr, re.MULTILINE | re.IGNORECASE)
        sys.exit(f"reproduce: {failure}" + (f" ({reason[1]})" if reason else ""))


def installed(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None


def install(pins: dict[str, str]) -> None:
    """The missing packages, at their pinned versions."""
    missing = {package: f"{package}=={pinned}" for package, pinned in pins.items() if not installed(package)}
    if not missing:
        return
    if "torchvision" in missing and installed("torch"):  # each torchvision goes with one PyTorch, so pip picks it
        missing["torchvision"] = "torchvision"
    size = f" (about {PYTORCH_GB} GB)" if "torch" in missing else ""
    if size and shutil.disk_usage(sys.prefix).free < PYTORCH_GB * 1e9:
        sys.exit(f"reproduce: {sys.prefix} has no room for PyTorch{size}; free some, or install its build for CPUs")
    print(f"Installing {', '.join(missing.values())}{size} in {sys.prefix}", flush=True)
    kept = [f"{package}=={installed(package)}" for package in pins if package not in missing]
    pip = [sys.executable, "-m", "pip", "install", "--constraint", ROOT / "requirements.txt", *missing.values(), *kept]
    done = subprocess.run(pip, stderr=subprocess.PIPE, errors="replace")  # its progress shows
    if done.returncode:
        lines = done.stderr.strip().splitlines() or [f"pip ended with status {done.returncode}"]
        reason = next((line for line in lines if line.lower().startswith("error")), lines[-1])
        if NO_CONNECTION.search(done.stderr):
            reason = "the package index cannot be reached; are you offline?"
        sys.exit(f"reproduce: cannot install the embed extra: {reason}")


def fetch(source: Source, folder: Path, variable: str) -> None:
    """Only the pinned paths of the pinned commit, as the repositories also hold large files that are not needed."""
    if not differing(folder, source):
        return
    if not shutil.which("git"):
        sys.exit(f"reproduce: fetching needs git; install it, or name a copy with {variable}=")
    print(f"Fetching {source['url']}", flush=True)
    failure = f"cannot fetch {source['url']}; if you are offline, try again later, or name a copy with {variable}="
    git = ["git", "-C", folder, "-c", "core.autocrlf=false"]
    folder.mkdir(parents=True, exist_ok=True)
    quietly([*git, "init"], failure)
    quietly([*git, "config", "remote.origin.url", source["url"]], failure)
    quietly([*git, "sparse-checkout", "set", "--no-cone", *(f"/{path}" for path in source["paths"])], failure)
    quietly([*git, "fetch", "--depth=1", "--filter=blob:none", "origin", source["commit"]], failure)
    quietly([*git, "checkout", "--force", "--detach", source["commit"]], failure)
    for path in differing(folder, source):
        sys.exit(f"reproduce: {folder / path} is not what was pinned; remove {folder}, and try again")


def reidlib(*arguments: object) -> None:
    """A command that fails has said why."""
    status = subprocess.run([sys.executable, "-m", "reidlib", *map(str, arguments)]).returncode
    if status:
        sys.exit(status)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", choices=["fetch", "build"])
    parser.add_argument("--model")
    parser.add_argument("--device")
    for flag in ("--photos", "--protocol"):
        parser.add_argument(flag, type=Path, help="a copy that is already there")
    parser.add_argument("--out", type=Path, default="build")
    parser.add_argument("--recipe", type=Path, default=Path(__file__).with_suffix(".toml"))
    options = parser.parse_args()

    recipe = tomllib.loads(options.recipe.read_text("utf-8"))
    model = options.model or recipe["default_model"]
    training = next(settings for pattern, settings in recipe["training"].items() if fnmatch(model, pattern))
    work = options.out.absolute() / "cuhk03"
    ((split_file, split_hash),) = recipe["protocol"]["paths"].items()
    photos = (options.photos or work / "photos").absolute()
    protocol = (options.protocol or work / "protocol" / split_file).absolute()

    if options.stage == "fetch":
        if options.photos and not photos.is_dir():
            sys.exit(f"reproduce: PHOTOS={options.photos} is no folder")
        if options.protocol and not protocol.is_file():
            sys.exit(f"reproduce: PROTOCOL={options.protocol} is no file")
        print(NOTICE.format(model=model, takes=training["takes"], gigabytes=PYTORCH_GB), flush=True)
        if not options.protocol:
            fetch(recipe["protocol"], work / "protocol", "PROTOCOL")
        if not options.photos:
            fetch(recipe["photos"], photos, "PHOTOS")
        for copy, differs in (
            (photos, differing(photos, recipe["photos"])),
            (protocol, git_hash(protocol) != split_hash),
        ):
            if differs:
                print(f"Warning: {copy} is not the pinned copy, so the scores will differ from the published ones.")
        return

    install(recipe["packages"])
    # Features are reused only if they were made from the same things.
    sizes = sorted((str(file.relative_to(photos)), file.stat().st_size) for file in photos.glob("[!.]*/**/*.*"))
    made_from = repr([model, training["flags"], git_hash(protocol), git_hash(photos), sizes])
    name = "cuhk03-" + re.sub(r"[^\w.-]", "_", model)
    features = work / f"features-{hashlib.sha256(made_from.encode()).hexdigest()[:8]}" / f"{name}.npz"
    if features.exists():
        print(f"Training is done: {features}", flush=True)
    else:
        flags = f"--model={model}", "--fine-tune", "--force", *training["flags"]
        device = [f"--device={options.device}"] if options.device else []
        reidlib("embed", photos, "--protocol", protocol, "--out", features, *flags, *device)
    reidlib("report", features, "--images", photos, f"--out={options.out}")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("reproduce: interrupted; the same command goes on from here")
    except OSError as error:
        sys.exit(f"reproduce: {error}")
