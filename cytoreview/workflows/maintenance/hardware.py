"""Finds out whether there is a GPU, and whether it works. That takes torch, so the window cannot do it itself."""

from cytoreview.errors import UserError
from cytoreview.workflows.jobs.job import Done
from cytoreview.workflows.maintenance.spec import CardCheckOutcome, CardCheckRequest, HardwareRequest
from training.events import Work
from training.hardware import choose_hardware


def report_hardware(request: HardwareRequest) -> Work[Done]:
    yield choose_hardware()
    return Done()


def check_graphics_card(request: CardCheckRequest) -> Work[CardCheckOutcome]:
    hardware = choose_hardware("auto")
    if hardware.device == "cpu":
        raise UserError(hardware.advice or "This computer has no NVIDIA card that can be used, so none was checked.")
    from training.gpu_check.checks import check_card  # which needs torch

    return CardCheckOutcome((yield from check_card(hardware)))
