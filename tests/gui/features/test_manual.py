import html
import re
import tomllib
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from cytoreview import manual
from cytoreview.gui.features.help.manual_window import ManualWindow

REPOSITORY = Path(__file__).parents[3]
PAGES = sorted(path.name for path in (REPOSITORY / "docs").glob("*.md"))


def click_link(app, page, words):
    found = page.document().find(words)
    found.setPosition(found.selectionStart() + 3)
    page.setTextCursor(found)
    app.click(page.viewport(), page.cursorRect().center())


def test_the_contents_list_every_page_once():
    listed = [page for pages in manual.contents().values() for page in pages]
    assert sorted([manual.FRONT_PAGE, *listed]) == PAGES


def test_every_link_leads_to_a_heading_that_the_window_can_find():
    pages = {page: manual.as_html(page) for page in PAGES}
    readme = (REPOSITORY / "README.md").read_text("utf-8")
    links = [("README.md", link) for link in re.findall(r"\]\(docs/([^)]+\.md[^)]*)\)", readme)]
    for page, markup in pages.items():
        links += [(page, link) for link in re.findall(r'href="(?!https://)([^"]+)"', markup)]
    assert len(links) > 100
    for page, link in links:
        target, _, heading = link.partition("#")
        markup = pages[target or page]
        assert not heading or f'id="{heading}"' in markup, f"{page} links to {link}"


def test_the_page_of_libraries_names_every_dependency():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text("utf-8"))["project"]
    page = (REPOSITORY / "docs/dependencies.md").read_text("utf-8")
    names = [re.match(r"[\w-]+", each)[0] for each in project["dependencies"]]
    assert [name for name in names if f"`{name}`" not in page] == []


def test_every_menu_path_in_the_manual_is_in_the_menus(app, labelled_project):
    def paths(actions, above=""):
        for action in actions:
            path = above + action.text().replace("&", "").removesuffix("…")
            yield path
            if action.menu():
                yield from paths(action.menu().actions(), f"{path} > ")

    real = set(paths(app.open(labelled_project).window.menuBar().actions()))
    named = set()
    for page in PAGES:
        named.update(re.findall(r"<strong>(\w+ > .+?)</strong>", " ".join(html.unescape(manual.as_html(page)).split())))
    assert len(named) > 40
    assert sorted(named - real - {"Edit > Undo"}) == []  # whose title goes on to say what it would undo


def test_help_opens_the_manual_and_its_links_lead_on_and_back(app):
    app.press("Shift+F1")
    window = app.dialog(ManualWindow)
    click_link(app, window.page, "Tutorial")
    assert window.page.source().fileName() == manual.TUTORIAL
    assert window.entries.currentItem().text(0).strip() == manual.title(manual.TUTORIAL)
    picture = re.search(r'src="([^"]+)"', manual.as_html(manual.TUTORIAL))[1]
    assert window.page.loadResource(0, picture).width() > 400
    app.click(window.back)
    assert window.page.source().fileName() == manual.FRONT_PAGE


def test_a_search_opens_the_section_with_the_words_marked(app):
    app.menu("tutorial")
    window = app.dialog(ManualWindow)
    QTest.keyClicks(window.search, "FIT it to the screen")
    assert window.page.source().toString() == "setup.md#fit-it-to-the-screen"
    assert window.page.verticalScrollBar().value() > 0
    assert "screen" in {mark.cursor.selectedText() for mark in window.page.extraSelections()}
    QTest.keyClicks(window.search, " <b>zzz")
    assert window.count.text() == "No section has all these words."


def test_labelling_goes_on_beside_the_manual_and_its_search_labels_nothing(app, labelled_project):
    cell = app.open(labelled_project).cell
    app.press("Shift+F1")
    window = app.dialog(ManualWindow)
    app.wait(window.isActiveWindow)
    QTest.keyClick(window.page, Qt.Key.Key_7)
    app.settle()
    assert app.on_disk().cells[cell.id].label == cell.label
    app.press("7")
    assert app.on_disk().cells[cell.id].label == "cant-tell" and window.isVisible()
