"""The manual's page of keys must not fall behind the window."""

import re

from tests.support.small_projects import REPOSITORY

# Where Qt's name for a key is not the one on the keyboard.
NAMES_IN_THE_MANUAL = {"Ctrl+Return": "Ctrl+Enter", "Del": "Delete", "PgUp": "Page Up", "PgDown": "Page Down"}


def test_every_standard_key_is_in_the_manual(app, labelled_project):
    app.open(labelled_project)  # the keys of labels and cell types come with a project
    page = (REPOSITORY / "docs/keys.md").read_text("utf-8")
    listed_keys = set(re.findall(r"`([^`]+)`", page))
    commands = app.window.commands.keymap.commands
    assert "label:normal" in commands
    missing = {
        key: command.title
        for command in commands.values()
        for key in command.keys.split()
        if NAMES_IN_THE_MANUAL.get(key, key) not in listed_keys
    }
    assert missing == {}
