from dataclasses import replace

import numpy as np
import pytest

from cytoreview.review.trust import describe_other_threshold
from tests.training.crops import GRADED, fitted, make_crops, tiny_recipe
from training.cascade import fitting
from training.cascade.running import run_cascade
from training.cascade.student import Lessons, backbone_in, fit_student
from training.events import finish
from training.gpu_check.cells import generated_cells
from training.model import Model
from training.runtime.pixel_features import GROUPS


@pytest.mark.parametrize("level", [0, 255])
def test_pixel_features_of_a_blank_crop_are_numbers(level):
    assert all(np.isfinite(take(np.full((1, 40, 40, 3), level, np.uint8))).all() for take in GROUPS.values())


def test_morphometry_reads_a_discs_radius():
    discs = np.hypot(*np.ogrid[-63.5:64, -63.5:64]) < np.array([12, 20, 30])[:, None, None]
    crops = np.where(discs[..., None], 70, 220).repeat(3, -1).astype(np.uint8)
    np.testing.assert_allclose(2 * np.exp(GROUPS["morphometry"](crops)[:, 1]), [12, 20, 30], atol=1)


def test_a_student_decides_the_plain_cells_on_both_sides_and_leaves_the_doubtful_to_its_teacher(
    resnet_weights, tmp_path, monkeypatch
):
    data = generated_cells(160, 32)
    result = fitted(data, tiny_recipe("standard", epochs=1), resnet_weights, member_weights=resnet_weights)
    teacher, validation = result.model, result.results.validation
    student = finish(fit_student(teacher, backbone_in(teacher), Lessons(data.crops, data.patients), validation))
    monkeypatch.setattr(fitting, "_DIAL", (1.0,))
    work = fitting.fit_cascade(teacher, data, validation, validation.patients, 0.0, sensitivity=0.9, student=student)
    finish(work).save(tmp_path / "model")
    model = Model.load(tmp_path / "model")
    assert [stage.name for stage in model.card.cascade.stages[:2]] == ["student", "partner"]

    assert "that the whole network would flag" in describe_other_threshold(model.card, 0.999)[0]
    new = generated_cells(260, 32).crops[160:]
    opinions = finish(model.examine(new))
    flagged = opinions.probabilities[:, 1] >= model.card.flagged_from
    by_teacher = finish(teacher.predict(new))[:, 1] >= model.card.flagged_from
    by_student = opinions.stages == 0
    assert (flagged & by_student).sum() > 30 and (~flagged & by_student).sum() > 30
    assert (flagged == by_teacher).mean() > 0.9 and not (by_student & opinions.unfamiliar).any()
    everything = replace(model, card=replace(model.card, cascade=replace(model.card.cascade, sensitivity=1)))
    np.testing.assert_allclose(finish(everything.predict(new)), finish(teacher.predict(new)), atol=1e-5)


def test_a_cell_that_leaves_skips_the_later_work_and_the_others_get_the_whole_networks_answer(small_cascade):
    trained, path = small_cascade
    model, crops = Model.load(path), make_crops(GRADED, cells_each=30, seed=5).crops
    cascade, sizes = model.card.cascade, {}

    def counted(step):
        return replace(
            step,
            run=lambda carry: (
                sizes.setdefault(step.name, []).append(len(next(iter(carry.values())))) or step.run(carry)
            ),
        )

    steps = model.steps
    answers, stages = run_cascade(list(map(counted, steps)), model.card, {"crops": crops}, np.zeros(150, bool))
    whole, last = finish(trained.model.predict(crops)), len(steps) - 1
    assert [sum(sizes[step.name]) for step in steps] == [(stages >= index).sum() for index in range(last + 1)]
    assert 0.2 < (stages == last).mean() < 0.7
    np.testing.assert_allclose(answers[stages == last], whole[stages == last], atol=1e-5)
    assert answers[stages < last, 1].max() < 0.5 and (answers[:, :3].argmax(1) == whole[:, :3].argmax(1)).mean() > 0.95
    np.testing.assert_allclose([answers[:, :3].sum(1), answers[:, 3:].sum(1)], [np.ones(150), answers[:, 1]], atol=1e-5)
    everything = replace(model, card=replace(model.card, cascade=replace(cascade, sensitivity=1)))
    np.testing.assert_allclose(finish(everything.predict(crops)), whole, atol=1e-5)
