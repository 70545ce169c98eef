"""The slide view, with the commands that move about in it, and those that edit the project's images."""

from collections.abc import Callable

from cytoreview.gui.feature import Command, Feature, Host, Menu, Need, Scene, View
from cytoreview.gui.features.slide import images
from cytoreview.gui.features.slide.lens_bar import LENSES
from cytoreview.gui.features.slide.notes import CellNotes, NotebookDialog, NoteDialog
from cytoreview.gui.features.slide.view import SlideView
from cytoreview.gui.state.cell_jobs import find_cells
from cytoreview.project.notebook import Entry, Note, Region
from cytoreview.project.records import Image
from cytoreview.workflows.detection.spec import DetectRequest

_ZOOM_STEP = 1.4
_WAYS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}
_OF_A_SCREEN = 0.85  # so that screens overlap, and no cell falls between two


def _build(host: Host) -> SlideView:
    view = SlideView(host.project)
    view.canvas.box.measured.connect(lambda pixels: images.name_scale_bar(host, _selected(host), pixels))
    return view


SLIDE = View(
    "slide",
    "Slide",
    "Mark and label cells on their images",
    _build,
    tab=20,
    key="Ctrl+1",
    is_for_reading=True,
    shows_cells=True,
    picture=SlideView.picture,
    wants_inspector=lambda view: True,
    focus=lambda view: view.canvas,
    zoom=lambda view, steps: view.canvas.zoom_by(_ZOOM_STEP**steps),
    listing=lambda view: view.images,
    show_selected_cell=SlideView.go_to_selected,
)


def _selected(host: Host) -> list[Image]:
    known = host.project.session.snapshot.images
    return [known[image_id] for image_id in host.page(SLIDE).images.rows.selected_ids()]


def _take_ruler(host: Host) -> None:
    host.show_view(SLIDE.name)
    host.page(SLIDE).take_tool("scale bar")


def _pin_note(host: Host) -> None:
    """To the selected cell, or else to the middle of the view."""
    selection = host.project.selection
    if selection.image:
        NoteDialog(host.widget, host.project, selection.image, selection.cell or host.page(SLIDE).canvas.middle)


def _list_notebook(host: Host) -> None:
    def go_to(entry: Entry[Note] | Entry[Region]) -> None:
        host.show_view(SLIDE.name)
        host.page(SLIDE).go_to_entry(entry)

    if image := host.project.selection.image:
        NotebookDialog(host.widget, host.project, image).entry_wanted.connect(go_to)


def _search_image(host: Host) -> None:
    if image := host.project.selection.image:
        find_cells(host.project, DetectRequest(images=(image.id,), measure=not image.layout.is_slide))


def _sweep(host: Host, step: int) -> None:
    host.show_view(SLIDE.name)
    host.page(SLIDE).sweep.step(step)


def _select_a_found_cell(host: Host) -> None:
    """After each job, so that the cells which it has found can be labelled at once."""
    selection = host.project.selection

    def select() -> None:
        if host.view_name == SLIDE.name and selection.image and selection.cell is None:
            selection.open_image(selection.image.id)

    host.project.jobs.announced.connect(select)


def _on_slide(
    name: str,
    menu: Menu,
    place: int,
    title: str,
    run: Callable[[SlideView], object],
    keys: str,
    *,
    repeats: bool = False,
    submenu: str = "",
) -> Command:
    def run_on_page(host: Host) -> None:
        run(host.page(SLIDE))

    return Command(name, menu, place, title, run_on_page, keys, view=SLIDE.name, repeats=repeats, submenu=submenu)


def _nudge(way: str) -> Command:
    def run(view: SlideView) -> None:
        view.canvas.nudge(*_WAYS[way])

    title = f"Move the cell {way}"
    return _on_slide(
        f"nudge:{way}", Menu.EDIT, 110, title, run, f"Ctrl+{way.title()}", repeats=True, submenu="Move the cell"
    )


def _lens(times: int, number: int) -> Command:
    def run(view: SlideView) -> None:
        view.canvas.magnify(times)

    return _on_slide(
        f"lens:{times}", Menu.VIEW, 160, f"Magnify {times}×", run, f"Alt+{number}", submenu="Magnification"
    )


def _pan(way: str) -> Command:
    def run(view: SlideView) -> None:
        view.canvas.pan_by(*(_OF_A_SCREEN * each for each in _WAYS[way]))

    return _on_slide(f"pan:{way}", Menu.VIEW, 170, f"One screen {way}", run, f"Shift+{way.title()}", submenu="Pan")


def _toggle_scores(host: Host) -> None:
    overlay = host.project.overlay
    overlay.set_visible(not overlay.visible)


# fmt: off
_COMMANDS = [
    _on_slide("add", Menu.EDIT, 100, "Add a cell in the middle of the view", lambda view: view.canvas.add_in_middle(),
              "I"),
    *(_nudge(way) for way in _WAYS),
    Command("note", Menu.EDIT, 200, "Pin a note…", _pin_note, "Shift+N", [Need.CELLS_IN_VIEW]),
    Command("notebook", Menu.EDIT, 210, "Notes and regions…", _list_notebook, needs=[Need.IMAGES]),

    _on_slide("draw_search_region", Menu.CELLS, 20, "Draw a region to search", lambda view: view.take_tool("search"),
              "Shift+W"),
    _on_slide("draw_left_out_region", Menu.CELLS, 30, "Draw a region to leave out",
              lambda view: view.take_tool("leave out"), "Shift+X"),
    Command("search_image", Menu.CELLS, 40, "Search this image", _search_image, needs=[Need.IMAGES, Need.NO_JOB]),

    Command("next_cell", Menu.LABEL, 200, "Next cell", lambda host: host.project.selection.step_cell(+1), "Right",
            view=SLIDE.name, repeats=True),
    Command("previous_cell", Menu.LABEL, 210, "Previous cell", lambda host: host.project.selection.step_cell(-1),
            "Left", view=SLIDE.name, repeats=True),
    Command("sweep", Menu.LABEL, 260, "Sweep on to the next flagged cell or group", lambda host: _sweep(host, +1), "V",
            [Need.IMAGES], hidden_when_blind=True),
    Command("sweep_back", Menu.LABEL, 270, "Sweep back", lambda host: _sweep(host, -1), "Shift+V", view=SLIDE.name,
            hidden_when_blind=True),

    Command("assign_patients", Menu.PROJECT, 0, "Assign patients…",
            lambda host: images.assign_patients(host, _selected(host)), needs=[Need.IMAGES]),
    Command("pixel_size", Menu.PROJECT, 10, "Set the pixel size…",
            lambda host: images.set_pixel_size(host, _selected(host), lambda: _take_ruler(host)), needs=[Need.IMAGES]),
    Command("ruler", Menu.PROJECT, 20, "Draw along a scale bar…", _take_ruler, view=SLIDE.name),
    Command("crop_size", Menu.PROJECT, 30, "Set the crop size…", images.set_crop_size),
    Command("remove_images", Menu.PROJECT, 40, "Remove the selected images…",
            lambda host: images.remove_images(host, _selected(host)), view=SLIDE.name),

    Command("overlay", Menu.VIEW, 100, "Show or hide what the model says", _toggle_scores, "O", [Need.MODEL]),
    Command("outlines", Menu.VIEW, 110, "Show or hide every cell's outline",
            lambda host: host.project.outlines.toggle(), "L", [Need.IMAGES]),
    Command("numbers", Menu.VIEW, 115, "Show or hide every cell's label and numbers",
            lambda host: host.project.overlay.toggle_numbers(), "M", [Need.IMAGES]),
    _on_slide("measure_length", Menu.VIEW, 136, "Ruler", lambda view: view.take_tool("ruler"), "U"),
    Command("heat_map", Menu.VIEW, 120, "Show or hide the heat map", lambda host: host.project.heat_maps.toggle(), "G",
            [Need.MODEL]),
    Command("next_exit", Menu.VIEW, 130, "The next exit's heat map", lambda host: host.project.heat_maps.next_exit(),
            "Shift+G", [Need.MODEL]),
    _on_slide("fit", Menu.VIEW, 150, "Fit the image", lambda view: view.canvas.fit(), "F"),
    *(_lens(times, number) for number, times in enumerate(LENSES, start=1)),
    *(_pan(way) for way in _WAYS),
    _on_slide("focus_down", Menu.VIEW, 200, "Previous focal plane", lambda view: view.top_bar.lenses.turn_focus(-1),
              ",", repeats=True),
    _on_slide("focus_up", Menu.VIEW, 210, "Next focal plane", lambda view: view.top_bar.lenses.turn_focus(+1), ".",
              repeats=True),
]
# fmt: on

FEATURE = Feature(
    views=[SLIDE],
    commands=_COMMANDS,
    scenes={
        "patients": Scene.of_command("assign_patients"),
        "pixel-size": Scene.of_command("pixel_size"),
        "scale-bar": Scene([lambda host: images.name_scale_bar(host, _selected(host), 200)], "ruler"),
        "note": Scene.of_command("note"),
        "notes-and-regions": Scene.of_command("notebook"),
        "crop-size": Scene.of_command("crop_size"),
        "remove-images": Scene.of_command("remove_images"),
    },
    beside_cell=lambda host: CellNotes(host.project),
    on_open=_select_a_found_cell,
)
