"""The docs' examples run. The one in report.md needs a whole report, so it is in report/test_run.py."""

import argparse
import doctest
import inspect
import re
import shlex
from dataclasses import replace

import numpy as np
import pytest

import reidlib
from reidlib.commands.main import _parser
from reidlib.core.data import columns_of
from reidlib.report.study import Study
from tests import api_page
from tests.examples import ROOT, blocks

PAGES = ["README.md", *(f"docs/{path.name}" for path in sorted((ROOT / "docs").glob("*.md")))]


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = reidlib.demo()
    for name in ("features.npz", "epoch120.npz", "base0.npz", "base1.npz", "ours0.npz", "ours1.npz"):
        data.save(name)
    coarse = [replace(split, features=split.features[:, ::9]) for split in (data.query, data.gallery)]
    reidlib.Dataset(*coarse, synthetic=True).save("epoch60.npz")


@pytest.mark.parametrize("page", ["README.md", "docs/api.md", "docs/protocol.md", "docs/tutorial.md"])
def test_python_examples(page):
    assert blocks(page, "python")
    exec("\n".join(blocks(page, "python")), {})


def test_the_export_from_pytorch():
    torch = pytest.importorskip("torch", reason="the embed extra is not installed")
    data = reidlib.demo()
    loaders = {
        f"{name}_loader": torch.utils.data.DataLoader(list(zip(*columns_of(split).values(), strict=True)), 64)
        for name, split in (("query", data.query), ("gallery", data.gallery), ("train", data.train))
    }
    exec(blocks("docs/your-features.md", "python")[0], {"model": torch.nn.Identity(), "device": "cpu", **loaders})
    exported = reidlib.load("features.npz")
    assert not exported.synthetic
    for field, array in columns_of(data.gallery).items():
        np.testing.assert_array_equal(getattr(exported.gallery, field), array)


@pytest.mark.parametrize("page", PAGES)
def test_commands_parse_and_the_quick_ones_run(page, cli):
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        if line.startswith("reidlib "):
            arguments = shlex.split(line, comments=True)[1:]
            assert _parser().parse_args(arguments).run
            if {"known", "--benchmark"} & {*arguments}:  # folders of photographs, which tests/catalogue has
                continue
            if arguments[0] in ("evaluate", "compare", "copy") or arguments[:2] == ["cluster", "features.npz"]:
                assert cli(*arguments)[0] == 0, line


def test_the_reference_names_every_flag_and_public_name():
    reference = (ROOT / "docs/api.md").read_text("utf-8")
    (commands,) = (action for action in _parser()._actions if isinstance(action, argparse._SubParsersAction))
    flags = {flag for command in commands.choices.values() for flag in re.findall(r"--[\w-]+", command.format_usage())}
    assert [name for name in (*flags, *reidlib.__all__) if name not in reference] == []


def test_the_reference_is_what_the_docstrings_give():
    assert (ROOT / "docs/api.md").read_text("utf-8") == api_page.page(), "run make docs"


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text("utf-8")):
        file = (ROOT / page).parent / target if target else ROOT / page
        assert file.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


PUBLIC = [getattr(module, name) for module in (reidlib, reidlib.compat) for name in module.__all__ if name != "compat"]


@pytest.mark.parametrize("public", [reidlib, *PUBLIC, Study], ids=lambda public: public.__name__)
def test_help_has_an_example_that_runs_and_names_every_parameter(public):
    assert "Examples" in public.__doc__
    runner, names = doctest.DocTestRunner(), {"reidlib": reidlib, "data": reidlib.demo()}
    for example in doctest.DocTestFinder(recurse=inspect.isclass(public)).find(public, globs=names):
        runner.run(example)
    assert runner.tries
    assert not runner.failures
    members = [getattr(public, name) for name in vars(public) if name[0] != "_" and inspect.isclass(public)]
    for function in filter(inspect.isfunction, [public, *members]):
        assert function.__doc__, function
        assert len(str(inspect.signature(function))) < 700
    if inspect.isfunction(public):
        assert [name for name in inspect.signature(public).parameters if name not in public.__doc__] == []


def test_the_example_that_opens_the_core():
    assert doctest.testmod(reidlib.core) == (0, 4)
