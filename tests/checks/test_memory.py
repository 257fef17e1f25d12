import pytest

from reidlib.checks import limits as memory


@pytest.mark.parametrize(
    ("membership", "folder", "names"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current", "inactive_file")),
        (
            "3:cpu:/\n4:memory:/docker/unseen",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
    ids=["SLURM, version 2", "a container, version 1"],
)
def test_a_cgroups_limit_counts_and_its_cache_does_not(tmp_path, monkeypatch, membership, folder, names):
    (tmp_path / "own").write_text(membership)
    (tmp_path / folder / "step").mkdir(parents=True)
    (tmp_path / folder / "step/memory.max").write_text("max\n")
    for name, text in {names[0]: "9000\n", names[1]: "5000\n", "memory.stat": f"anon 1\n{names[2]} 300\n"}.items():
        (tmp_path / folder / name).write_text(text)
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "own")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    assert memory.free_memory() == 4300
