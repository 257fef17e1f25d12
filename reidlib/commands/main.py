"""The `reidlib` command: finding the subcommand, and turning every refusal into one line."""

import io
import os
import signal
import sys
import warnings
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from typing import Any, NoReturn

from reidlib import __version__
from reidlib.checks.errors import InputError, InputWarning
from reidlib.checks.files import NO_ROOM, all_or_nothing
from reidlib.commands import cluster, compare, copy, embed, enrol, evaluate, report, search
from reidlib.commands.flags import path
from reidlib.engine.threads import say

COMMANDS = {
    "evaluate": evaluate,
    "compare": compare,
    "search": search,
    "cluster": cluster,
    "enrol": enrol,
    "report": report,
    "copy": copy,
    "embed": embed,
}


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may have letters that the terminal's encoding lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = _parser()
    options, unparsed = parser.parse_known_args(arguments)
    if "sources" in options and not any(word.startswith("-") for word in unparsed):  # files that follow a flag
        options.sources += [path(word) for word in unparsed]
    elif unparsed:
        parser.error(f"unrecognized arguments: {' '.join(unparsed)}")
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that clean-up runs
    resumes = options.run in (embed.run, report.run)  # these keep their finished steps, and guard their own results
    options.warnings = []  # so far, for the outputs to carry

    def show_warning(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in options.warnings:
            options.warnings.append(str(message))
            say("reidlib: warning:", *str(message).splitlines())

    try:
        with (
            warnings.catch_warnings(action="default", category=InputWarning),
            nullcontext() if resumes else all_or_nothing(),
        ):
            warnings.showwarning = show_warning
            options.run(options)
            sys.stdout.flush()  # which can fail too
    except InputError as error:
        return _fail(str(error))
    except MemoryError as error:
        return _fail(f"out of memory. {error}")
    except OSError as error:
        is_closed = isinstance(error, BrokenPipeError)  # as after `| head`
        if not error.filename and (is_closed or error.errno in NO_ROOM):
            error.filename = options.out if resumes else "standard output"
            with suppress(io.UnsupportedOperation):
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again as it ends
        return 1 if is_closed else _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        return _fail("interrupted; earlier results are untouched", 130)
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 0


def _fail(message: str, status: int = 1) -> int:
    say("reidlib:", *message.splitlines())
    return status


class _Parser(ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would stop working when a later flag shares its start.
        super().__init__(**settings, allow_abbrev=False, formatter_class=RawDescriptionHelpFormatter)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def _parser() -> ArgumentParser:
    parser = _Parser(prog="reidlib", description="Score, re-rank and report on person re-identification features.")
    parser.epilog = "examples:"
    parser.add_argument("--version", action="version", version=f"reidlib {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        epilog = f"\n  reidlib {name} ".join(["examples:", *command.EXAMPLES])
        parser.epilog += f"\n  reidlib {name} {command.EXAMPLES[0]}"
        sub = commands.add_parser(name, help=command.SUMMARY, description=command.SUMMARY, epilog=epilog)
        sub.set_defaults(run=command.run)
        command.add_flags(sub.add_argument)
    return parser
