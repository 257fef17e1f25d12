"""Write docs/api.md from the docstrings and the flags' help, which are the one source of its text: `make docs`."""

import argparse
import inspect
import re

import reidlib
from reidlib.commands.main import _parser
from reidlib.report import figures, study
from tests.examples import ROOT

MODULES = {
    "The library": reidlib,
    "In place of torchreid": reidlib.compat,
    "In a notebook": study,
    "Figures": figures,
}
INTERNAL = {"printed", "reversed"}  # methods that serve only the report
OPENING = """\
# API and flags

The names on this page are the public interface. `help(name)` adds the parameters and an example; `make docs` writes
this page from the same text. See also the [glossary](glossary.md), and [what a report writes](report.md).

Features and distances may be anything that `np.asarray` takes, or PyTorch tensors on any device; results are NumPy's.
Where a call takes `query` and `gallery`, leave out the second for one pool. A matrix that would not fit in memory is
refused at once, and blocks never need it. Long work shows its progress on standard error.

```python
import reidlib

data = reidlib.load("features.npz")
q, g = data.query, data.gallery
scores = reidlib.evaluate(reidlib.rerank_blocks(q.features, g.features), q.ids, g.ids, q.cameras, g.cameras)
```
"""
COMMANDS = """\
## Commands

`reidlib --version` and `reidlib COMMAND --help` do as usual. Results go to standard output; progress and warnings go to
standard error. A refusal is one line and exit status 1, or 2 for a malformed command.
"""


def summary(thing):
    return " ".join(inspect.getdoc(thing).partition("\n\n")[0].split())


def call(name, function):
    """Its name and parameters, without their types."""
    signature = inspect.signature(function)
    shown = [p for p in signature.parameters.values() if p.name != "self" and not p.name.startswith("_")]
    plain = [p.replace(annotation=p.empty, default=None if p.default is ... else p.default) for p in shown]
    return f"{name}{inspect.Signature(plain)}"


def members(kind):
    section = re.search(r"^Attributes\n-+\n(.*?)(?:\n\n|\Z)", inspect.getdoc(kind), re.MULTILINE | re.DOTALL)
    listed = {}
    for names, type_, text in re.findall(
        r"^(\S[^:\n]*)(?:: (.*))?((?:\n    .*)*)", section[1] if section else "", re.M
    ):
        listed[", ".join(f"`.{name.strip()}`" for name in names.split(","))] = " ".join(text.split()) or type_
    for name in dir(kind):
        member = inspect.getattr_static(kind, name)
        function = getattr(member, "fget", None) or getattr(member, "func", None) or getattr(kind, name)
        is_ours = inspect.isroutine(function) and (getattr(function, "__module__", None) or "").startswith("reidlib")
        if is_ours and not name.startswith("_") and name not in INTERNAL and function.__doc__:
            is_called = inspect.isfunction(member) or isinstance(member, classmethod)
            listed.setdefault(f"`.{call(name, function) if is_called else name}`", summary(function))
    return [f"- {names}: {text}" for names, text in listed.items()]


def entry(name, thing):
    lines = [f"### {name}", ""]
    is_made_by_callers = not summary(thing).startswith("What `") and not name.startswith("Input")
    if is_made_by_callers:
        lines += [f"`{call(name, thing)}`", ""]
    lines += [summary(thing), ""]
    listed = members(thing) if inspect.isclass(thing) else []
    return [*lines, *listed, ""] if listed else lines


def command_entries():
    """A flag that several commands share is described once, under the first."""
    (commands,) = (action for action in _parser()._actions if isinstance(action, argparse._SubParsersAction))
    described = {}
    for name, command in commands.choices.items():
        lines = [f"### reidlib {name}", "", f"{command.description[0].upper()}{command.description[1:]}.", ""]
        shared = {}
        for action in command._actions[1:]:
            usage = command._get_formatter()._format_action_invocation(action)
            first = described.setdefault((usage, action.help), name)
            if first == name:
                lines.append(f"- `{usage}`: {(action.help or '').replace('%%', '%')}".removesuffix(": "))
            else:
                shared.setdefault(first, []).append(f"`{usage.split()[0]}`")
        yield from [*lines, *(f"- As for `{first}`: {', '.join(flags)}" for first, flags in shared.items()), ""]


def page():
    lines = [OPENING]
    for title, module in MODULES.items():
        names = sorted(set(module.__all__) - {"compat"}, key=str.casefold)
        lines += [f"## {title}", "", f"`{module.__name__}`: {summary(module)}", ""]
        lines += [" · ".join(f"[{name}](#{name.lower()})" for name in names), ""]
        lines += [line for name in names for line in entry(name, getattr(module, name))]
    return "\n".join([*lines, COMMANDS, *command_entries()])


if __name__ == "__main__":
    (ROOT / "docs/api.md").write_text(page(), "utf-8")
