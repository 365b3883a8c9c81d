"""The README and the tutorials do what they show."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/tutorial-*.md"))]
CUT_SHORT = {
    "fit": "trainer.max_steps=2 trainer.limit_val_batches=0",
    "bench": "suites=[Nguyen-1] seeds=1 max_evaluations=20",
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_run_and_print_what_the_page_shows(page, srlab_cli, tmp_path, monkeypatch, forget_plugins):
    """In a `console` block, the lines under a `$ srlab` command are from its output, and `...` stands for the rest."""
    for folder in ("examples", "configs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    commands = 0
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S):
        if language == "python":
            exec(block, {})
        for command, shown in re.findall(r"^(?:\$ )?srlab (.*)\n((?:(?!\$ |srlab ).*\n)*)", block, re.M):
            words = shlex.split(command, comments=True)
            code, out, err = srlab_cli(*words, *CUT_SHORT.get(words[0], "").split())
            assert code == 0, err
            if language == "console":
                assert set(shown.splitlines()) - {"...", ""} <= set((out + err).splitlines()), out + err
            commands += 1
    assert commands


def test_the_manual_shows_a_real_answer_and_names_every_flag(srlab_cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    page = (ROOT / "docs" / "solving.md").read_text(encoding="utf-8")
    command, shown = re.search(r"^\$ srlab (.*?)\n(.*?)^\.\.\.$", page, re.M | re.S).groups()
    assert srlab_cli(*shlex.split(command)).out.startswith(shown)
    flags = re.findall(r"^  (--[\w-]+)", srlab_cli("solve", "--help").out, re.M)
    assert set(flags) == set(re.findall(r"^\| `(--[\w-]+)", page, re.M))


def test_the_readme_shows_the_real_table():
    head = (ROOT / "examples" / "planets.csv").read_text().splitlines(keepends=True)[:4]
    assert "".join(head) in (ROOT / "README.md").read_text(encoding="utf-8")
