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
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).parents[1]
EXTRA = ("huggingface_hub", "pillow_heif", "timm", "torch")  # the modules of the embed extra
NOTICE = """\
This fine-tunes {model} on CUHK03's photographs, and builds the report from its features.
Training takes {takes}. The report takes a few minutes more.
You can stop it at any time: the same command goes on from there.
CUHK03 is for research use only. Credit Li, Zhao, Xiao and Wang, "DeepReID", CVPR 2014, who made and labelled it,
and Zhong, Zheng, Cao and Li, CVPR 2017, for the protocol. The report shows photographs, so that holds for it too."""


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


def differing(folder: Path, source: dict) -> list[str]:
    return [path for path, pinned in source["paths"].items() if git_hash(folder / path) != pinned]


def quietly(command: list, failure: str) -> None:
    """Run it, and if it fails, end with one line."""
    done = subprocess.run(command, capture_output=True, errors="replace", env=os.environ | {"GIT_TERMINAL_PROMPT": "0"})
    if done.returncode:
        reason = re.search(r"^(?:fatal|error): (.*)", done.stderr, re.MULTILINE | re.IGNORECASE)
        sys.exit(f"reproduce: {failure}" + (f" ({reason[1]})" if reason else ""))


def fetch(source: dict, folder: Path, variable: str) -> None:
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
        print(NOTICE.format(model=model, takes=training["takes"]), flush=True)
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

    if not all(map(find_spec, EXTRA)):
        print("Installing the embed extra, with PyTorch", flush=True)
        pip = [sys.executable, "-m", "pip", "install", "--constraint", ROOT / "requirements.txt"]
        quietly([*pip, "--editable", f"{ROOT}[embed]"], "cannot install the embed extra; are you offline?")
    # Features are reused only if they were made from the same things.
    sizes = sorted((str(file.relative_to(photos)), file.stat().st_size) for file in photos.glob("[!.]*/**/*.*"))
    made_from = repr([model, training["flags"], git_hash(protocol), git_hash(photos), sizes])
    name = "cuhk03-" + re.sub(r"[^\w.-]", "_", model)
    features = work / f"features-{hashlib.sha256(made_from.encode()).hexdigest()[:8]}" / f"{name}.npz"
    if features.exists():
        print(f"Training is done: {features}", flush=True)
    else:
        flags = f"--model={model}", "--fine-tune", "--force", *training["flags"]
        reidlib("embed", photos, "--protocol", protocol, "--out", features, *flags)
    reidlib("report", features, "--images", photos, f"--out={options.out}")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("reproduce: interrupted; the same command goes on from here")
    except OSError as error:
        sys.exit(f"reproduce: {error}")
