"""python -m training.gpu_check [--json]"""

import argparse
import sys

import msgspec

from training.errors import TrainingError
from training.events import finish
from training.gpu_check.checks import check_card
from training.hardware import choose_hardware


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m training.gpu_check", description="Tries the graphics card.")
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    options = parser.parse_args()
    work = check_card(choose_hardware("cuda"))
    report = finish(work, lambda event: print(getattr(event, "step", event), file=sys.stderr, flush=True))
    print(msgspec.json.encode(report).decode() if options.json else "\n".join([report.device, *report.lines()]))
    return 1 if report.failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except TrainingError as error:
        sys.exit(f"Error: {error}")
