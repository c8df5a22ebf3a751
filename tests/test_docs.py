"""The docs' commands and links are real."""

import re
import shlex
import subprocess
import tomllib
from itertools import takewhile
from pathlib import Path

import pytest
import typer

from sortline.service.check import check_line
from sortline.service.cli import app
from tests.lines import SORTLINE

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    return [
        text
        for language, text in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)
        if language in languages
    ]


def parse(command, words):
    """As the real command would, without running it."""
    context = command.make_context(command.name, words)
    if hasattr(command, "commands"):
        name, *rest = [*context._protected_args, *context.args]
        parse(command.commands[name], rest)


@each_page
def test_every_command_is_one_that_sortline_takes(page):
    for text in "\n".join(blocks(page, "", "sh")).replace("\\\n", " ").splitlines():
        if match := re.match(r"(?:\$ )?(?:sudo )?\S*\bsortline (.*)", text):
            words = takewhile(lambda word: word not in (">", "|", "&"), shlex.split(match[1], comments=True))
            parse(typer.main.get_command(app), list(words))


@each_page
def test_every_link_leads_somewhere_and_every_toml_example_is_valid(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], anchor
    for text in blocks(page, "toml"):
        assert tomllib.loads(text)


def test_the_readme_leads_from_a_lab_table_to_a_commissioned_line(tmp_path):
    (steps,) = [text for text in blocks(ROOT / "README.md", "sh") if text.startswith("sortline")]
    script = f'PATH="{Path(SORTLINE).parent}:$PATH"\n{steps}sortline install fruit.toml --root units'
    ran = subprocess.run(["sh", "-ec", script], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert "fit for sorting" in ran.stdout and "0 at a wrong outlet, 0 unaccounted" in ran.stdout.split("is sound")[1]
    assert len((tmp_path / "estimates.csv").read_text().splitlines()) == 241
    assert list(tmp_path.glob("units/**/sortline-fruit.target"))

    (tmp_path / "fruit.cal").rename(tmp_path / "tomato.cal")
    (tmp_path / "example.toml").write_text(blocks(ROOT / "docs/line-file.md", "toml")[0])
    assert "sensor nir: lanes 1 to 4, giving ssc_brix" in check_line(tmp_path / "example.toml")[1]
