"""Every command and flag is explained, and no value of an option gets further than a usage error."""

import math
import re

import pytest
import typer
from hypothesis import example, given
from hypothesis import strategies as st

from cytoreview.cli.importing import parse_map
from cytoreview.cli.main import app
from cytoreview.cli.window import parse_size
from cytoreview.errors import UserError
from cytoreview.project.labels import LabelScheme
from cytoreview.workflows.importing.report import ImportOptions
from cytoreview.workflows.screening.spec import parse_groups
from tests.support.small_projects import REPOSITORY

COMMANDS = typer.main.get_command(app).commands
WORDS = st.text(max_size=3) | st.sampled_from(["normal", "skip", " ", "5", "0", "1e99", "nan", "800", "٣٠٠"])


def joined(*separators):
    return st.lists(st.tuples(WORDS, st.sampled_from([*separators, ""])).map("".join), max_size=4).map("".join)


def test_the_manual_lists_exactly_the_commands_and_their_flags():
    manual = (REPOSITORY / "docs/commands.md").read_text("utf-8")
    usages = re.findall(r"```text\ncytoreview ([a-z-]+)([^`]*)```", manual)
    listed = {name: set(re.findall(r"--[a-z-]+", rest)) for name, rest in usages}
    assert listed == {
        name: {flag for each in command.params for flag in each.opts if flag.startswith("--")} - {"--json"}
        for name, command in COMMANDS.items()
    }


def test_help_explains_every_flag_and_cuts_no_command_short(run):
    assert not [each.name for command in COMMANDS.values() for each in command.params if not each.help[:1].isalnum()]
    assert not [line for line in run("--help").out.splitlines()[1:] if line.endswith("...")]


@given(st.lists(joined("="), max_size=3))
def test_any_map(texts):
    try:
        mapping = parse_map(texts)
        ImportOptions(label_map=mapping).check(LabelScheme())
    except typer.BadParameter as error:
        assert "--map" in error.format_message()
    except UserError as error:
        assert "Cannot map" in str(error)
    else:
        assert all(old == old.strip() != "" for old in mapping)


@given(joined("x", "×") | st.from_regex(r"\d{1,5}x\d{1,5}", fullmatch=True), st.integers(1, 4))
def test_any_size(text, scale):
    try:
        assert all(100 <= side <= 9999 / scale for side in parse_size(text, scale))
    except typer.BadParameter as error:
        assert "--size" in error.format_message()


@given(st.lists(joined(":", ",") | st.tuples(WORDS, WORDS, joined(",")).map(":".join), min_size=1, max_size=2))
@example([f"a:{'9' * 400}:b"])
def test_any_groups(texts):
    try:
        groups = parse_groups(texts, "normal")
    except ValueError as error:  # which the command and the window show as wrong usage
        assert re.search("NAME:COST|feature too|must cost", str(error))
    else:
        assert 0 < sum(each.cost for each in groups) < math.inf
        assert all(each.columns and "normal" not in each.columns for each in groups)


NUMBER_FLAGS = [
    (name, each.opts[0]) for name, command in COMMANDS.items() for each in command.params if each.metavar == "X"
]


@pytest.mark.parametrize("value", ["nan", "inf"])
def test_no_flag_takes_what_is_no_number(run, value):
    required = {"study": "--out s", "cascade": "--out c", "screen": "--model m --out s", "import": "a.png"}
    assert len(NUMBER_FLAGS) > 10
    for name, flag in [*NUMBER_FLAGS, ("detect", "--nucleus-px")]:
        assert run(f"{name} lab {required.get(name, '')} {flag} {value} --json").status == 2, (name, flag)
