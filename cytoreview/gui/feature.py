"""How a feature declares what it adds to the window, and the little of the window that it may see."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QIcon, QImage
from PySide6.QtWidgets import QLineEdit, QWidget

from cytoreview.gui.state.context import Context
from cytoreview.gui.state.preferences import Preferences
from cytoreview.gui.state.session import Session
from cytoreview.project.storage.sqlite_errors import DamagedStoreError
from cytoreview.project.store import Project
from cytoreview.workflows.importing.report import ImportOptions

Page = TypeVar("Page", bound=QWidget)
_Part = TypeVar("_Part", bound=QObject)


class Host(Protocol):
    """The window, as a feature sees it."""

    preferences: Preferences
    context: Context | None  # None while no project is open
    view_name: str

    @property
    def widget(self) -> QWidget:
        """The parent of dialogs."""

    @property
    def project(self) -> Context:
        """The open project, for the commands that are enabled only with one."""

    def action(self, name: str) -> QAction:
        """Any feature's command."""

    def say(self, sentence: str) -> None: ...

    def page(self, view: "View[Page]") -> Page:
        """The widget of one of the feature's own views."""

    def show_view(self, name: str) -> None: ...

    def show_cells(self, cell_ids: Collection[int], caption: str) -> None:
        """Lists these cells, in whichever view does that."""

    def show_selected_cell(self) -> None:
        """In its place on its image."""

    def picture(self, *, with_marks: bool, then: Callable[[QImage], object]) -> None:
        """What the view shows, with a scale bar and no patient id. It may take a moment to read."""

    def refresh(self) -> None:
        """Asks again which commands apply, and whether the view wants the inspector."""

    def receive(self, paths: Sequence[Path], options: ImportOptions | None = None) -> None:
        """Opens or imports files. Without `options`, an import asks for them."""

    def load(self, connect: Callable[[], Project], then: Callable[[], object] = ...) -> None:
        """Opens the project that `connect` returns, which runs in the background."""

    def close_project(self) -> None: ...


class Menu(Enum):
    FILE = "&File"
    EDIT = "&Edit"
    LABEL = "&Label"
    CELLS = "&Cells"
    CASE = "C&ase"
    PROJECT = "&Project"
    MODEL = "&Model"
    VIEW = "&View"
    HELP = "&Help"


class Need(Enum):
    """What must hold for a command to be enabled."""

    PROJECT = auto()
    IMAGES = auto()
    MODEL = auto()
    NO_JOB = auto()
    JOB = auto()
    READING = auto()  # the view is one for reading, and has images
    PICTURE = auto()  # the view can give one
    ZOOM = auto()  # the view has one
    CELLS_IN_VIEW = auto()
    LIST_IN_VIEW = auto()  # of images or of cases
    SELECTION = auto()
    ONE_CELL = auto()
    UNDO = auto()
    REDO = auto()


@dataclass(frozen=True)
class Command:
    name: str  # users' own keys are stored under it
    menu: Menu
    place: int  # its order in the menu. A line parts each hundred from the next.
    title: str
    run: Callable[[Host], object]
    keys: str = ""  # alternatives are parted by spaces
    needs: Collection[Need] = (Need.PROJECT,)
    view: str | None = None  # it applies only while this view shows a project with images
    repeats: bool = False  # while its key is held
    submenu: str = ""
    hidden_when_blind: bool = False
    works_in_dialogs: bool = False
    icon: Callable[[], QIcon] | None = None


class Listing(Protocol):
    """A view's list of images or cases."""

    @property
    def panel(self) -> str:
        """Under this name it is folded and opened."""

    @property
    def search(self) -> QLineEdit: ...

    def step(self, step: int) -> None: ...


@dataclass(frozen=True)
class View(Generic[Page]):
    """A tab of the window. Each optional function gives the view one ability."""

    name: str  # as `screenshot --view` takes it
    title: str
    tip: str
    build: Callable[[Host], Page]
    tab: int  # its order among the tabs
    key: str = ""
    is_for_reading: bool = False  # it has a tab of its own. The others, which teach and check the model, share one.
    shows_cells: bool = False  # label keys work in it, and it needs images
    hidden_when_blind: bool = False
    is_built_early: bool = False  # in idle moments after opening, since it is slow to build and often wanted
    shows_failed_jobs: bool = False  # so that they need no dialog
    wants_inspector: Callable[[Page], bool] | None = None
    side_panel: Callable[[Page], QWidget] | None = None  # stands beyond the inspector. The view shows and hides it.
    picture: Callable[[Page, bool, Callable[[QImage], object]], object] | None = None  # see `Host.picture`
    focus: Callable[[Page], QWidget] | None = None  # what takes the keys
    zoom: Callable[[Page, int], object] | None = None
    listing: Callable[[Page], Listing] | None = None
    show_cells: Callable[[Page, Collection[int], str], object] | None = None
    show_selected_cell: Callable[[Page], object] | None = None  # such a view is the one that a project opens in


@dataclass(frozen=True)
class Scene:
    """Opens a dialog for a screenshot. Results of long work are fixed samples, since real ones differ by processor.

    The `steps` run in `view`, each once the window is at rest. The scene applies only if `action` is then enabled.
    """

    steps: Sequence[Callable[[Host], object]]
    action: str = ""
    view: str | None = None
    writes: bool = False  # to the project's scratch copy, so it is taken last

    @classmethod
    def of_command(cls, name: str) -> "Scene":
        return cls([lambda host: host.action(name).trigger()], name)


def _nothing(host: Host) -> None:
    pass


@dataclass(frozen=True)
class Feature:
    views: Sequence[View[Any]] = ()
    commands: Sequence[Command] = ()
    scenes: Mapping[str, Scene] = field(default_factory=dict)
    project_commands: Callable[[Session], Sequence[Command]] | None = None  # that depend on the project's labels
    banner: Callable[[Host], QWidget] | None = None  # stands above every view
    beside_cell: Callable[[Host], QWidget] | None = None  # stands in the inspector, under the selected cell
    on_start: Callable[[Host], object] = _nothing  # of a window that a person works in, and not for screenshots
    on_open: Callable[[Host], object] = _nothing
    on_quit: Callable[[Host], object] = _nothing
    on_files: Callable[[Host, Sequence[Path], ImportOptions | None], object] | None = None  # see `Host.receive`
    on_damage: Callable[[Host, str, str, DamagedStoreError], object] | None = None  # with a title and a message


def child_of(parent: QObject, kind: type[_Part]) -> _Part | None:
    """A feature keeps its state in a child of the window, or of the session if that is to end with the project."""
    return parent.findChild(kind, options=Qt.FindChildOption.FindDirectChildrenOnly)
