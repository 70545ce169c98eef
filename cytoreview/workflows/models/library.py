"""Looks after a project's models: listing, copying and deleting them."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cytoreview.errors import UserError, explain
from cytoreview.project.cell_columns import Ids
from cytoreview.project.model_lock import file_checksum
from cytoreview.project.records import StoredModel
from cytoreview.project.snapshot import Snapshot
from cytoreview.project.store import Project
from cytoreview.review.scores import Scores
from cytoreview.wording import counted, flag_hint
from training.card import ModelCard, read_card
from training.errors import TrainingError
from training.io.atomic import replacing

QUICK_MODELS_KEPT = 5


@dataclass(frozen=True)
class ListedModel:
    """Has a card, or else the reason why not."""

    stored: StoredModel
    card: ModelCard | None
    problem: str = ""


def list_models(project: Project) -> list[ListedModel]:
    """Newest first."""
    listed = []
    for model in reversed(project.models()):
        try:
            listed.append(ListedModel(model, read_card(model.path)))
        except TrainingError as error:
            listed.append(ListedModel(model, None, str(error)))
    return listed


def find_model(project: Project, number: int) -> StoredModel:
    for model in project.models():
        if model.id == number:
            return model
    raise UserError(f"{project.folder} has no model {number}. Choose a number from its list of models.")


def chosen_model_file(project: Project, snapshot: Snapshot, given: str | Path | None) -> Path:
    """The file that was given, or else that of the model in use."""
    if given:
        return Path(given)
    if snapshot.model_in_use is None:
        raise UserError(f"{project.folder} has no model yet. Train one, or choose a model file{flag_hint('--model')}.")
    return snapshot.model_in_use.path


def unscored_cells(snapshot: Snapshot, model: StoredModel) -> Ids:
    """Those that were added, moved or rescaled since the model last scored, or that it could not read then."""
    ids = snapshot.cells.ids
    scores = Scores(model).table(snapshot, ids)
    return np.compress(np.isnan(scores[0]), ids)


def count_unscored(project: Project, model: StoredModel) -> int:
    return len(unscored_cells(project.snapshot(), model))


def model_in_project(project: Project, uid: str) -> StoredModel:
    """Where the project keeps the files of this model, whether or not it is listed yet."""
    return StoredModel(id=0, uid=uid, path=project.model_path(uid), in_use=False)


def may_be_put_in_use(project: Project, uid: str, unscored: int) -> bool:
    """A cell with no score is never flagged, so such a model displaces no other. It is still better than none."""
    if project.lock_against(uid):
        return False
    if not unscored:
        return True
    is_another_in_use = any(model.in_use and model.uid != uid for model in project.models())
    return not is_another_in_use


def describe_unscored(unscored: int, in_use: bool) -> str:
    lack = f"The model has no score for {counted(unscored, 'cell')}"
    if in_use:
        return f"{lack}, and flags none of them. Once their images can be read, score all cells."
    return (
        f"{lack}, so it is not in use, and the last model stays. It is kept in the list of models. Make those cells' "
        "images readable, or remove them from the project, and then choose the model there"
        f"{flag_hint('--use of the models command')}."
    )


def describe_locked_out(project: Project, uid: str) -> list[str]:
    """One sentence, or none."""
    lock = project.lock_against(uid)
    return [f"This model is kept in the list of models, and is not in use. {lock.sentence}"] if lock else []


def refuse_namesake_of_locked_model(project: Project, uid: str, model_file: Path) -> None:
    """A file with the locked model's id would take the place of its file and its scores."""
    lock = project.model_lock()
    if lock and lock.validated.model == uid and file_checksum(model_file) != lock.validated.checksum:
        raise UserError(f"{model_file} has the locked model's id, but is not the file that was locked. {lock.sentence}")


def restore_model(project: Project, model: StoredModel) -> bool:
    """Put an earlier model back in use, with the scores that it gave then.

    False, with nothing changed, if those leave cells out. `predict` with its file scores them, and then does the same.
    """
    if lock := project.lock_against(model.uid):
        raise UserError(lock.sentence)
    if count_unscored(project, model):
        return False
    project.use_model(model.uid, chosen=True)
    return True


def copy_model(source: Path, destination: Path) -> None:
    with replacing(destination) as draft:
        shutil.copyfile(source, draft)


def export_model(path: Path, out: Path | None) -> tuple[Path, list[str]]:
    """The file to name to the user, and problems. A copy that fails must not hide the result of long work."""
    try:
        if out:
            copy_model(path, out)
    except OSError as error:
        return path, [f"{explain(error)} The model is safe in {path}."]
    return out or path, []


def delete_model(project: Project, model: StoredModel) -> None:
    project.forget_model(model.uid)
    for path in (model.path, model.test_results_path, model.predictions_path):
        with suppress(OSError):  # another program may have it open, and an unlisted file does no harm
            path.unlink()


def drop_old_quick_models(project: Project) -> None:
    """They take seconds to make again. The one in use, and any that a person chose, are kept."""
    quick = [each.stored for each in list_models(project) if each.card and _is_soon_made_again(each.card)]
    for model in quick[QUICK_MODELS_KEPT:]:
        if not model.in_use and not model.chosen:
            delete_model(project, model)


def _is_soon_made_again(card: ModelCard) -> bool:
    return card.recipe.preset == "quick" and not (card.cascade or card.recalibration or card.outcomes)


def draft_cascade_path(project: Project) -> Path:
    """A cascade that is fitted, and whose setting is not chosen yet."""
    return project.cache_folder / "cascade.safetensors"
