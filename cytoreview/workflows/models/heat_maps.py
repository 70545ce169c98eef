"""Heat maps for the cells that the window asks about, from a model that stays loaded."""

from collections.abc import Generator, Iterable
from pathlib import Path

from cytoreview.errors import UserError
from cytoreview.imaging.crops import cut_square
from cytoreview.imaging.white import divided_by_white
from cytoreview.project.store import Project
from cytoreview.workflows.common.cropping import white_for
from cytoreview.workflows.common.images import load_image
from cytoreview.workflows.jobs.job import Done
from cytoreview.workflows.models.spec import HeatMapRequest, HeatMaps, HeatMapsRequest
from training.model import Model
from training.networks.heat_maps import SIZE, heat_maps
from training.networks.state import torch_network


def serve_heat_maps(
    project: Project, request: HeatMapsRequest, questions: Iterable[HeatMapRequest]
) -> Generator[HeatMaps, None, Done]:
    """Answers until it is stopped."""
    yield from explain_cells(project, Path(request.model_file), questions)
    return Done()


def explain_cells(project: Project, model_file: Path, requests: Iterable[HeatMapRequest]) -> Iterable[HeatMaps]:
    model = Model.load(model_file)
    network = torch_network(model.card.recipe, model.card.classes.outputs, model.weights)
    images = project.images()
    for request in requests:
        if request.image_id not in images:
            images = project.images()
        try:
            source = load_image(images[request.image_id], request.plane)
            crop = cut_square(source, *request.box, model.card.recipe.input_size)
            white = white_for(images[request.image_id], source, model.card.source)
        except (UserError, KeyError):  # the window already says that the image is missing
            yield HeatMaps(request, SIZE, [])
            continue
        if white is not None:
            crop = divided_by_white(crop, white)
        maps = heat_maps(network, crop, request.target, len(model.card.classes.names))
        yield HeatMaps(request, SIZE, [(each * 255).astype("uint8").tobytes() for each in maps])
