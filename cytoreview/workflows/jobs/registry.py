"""Every job. The child process runs these and nothing else."""

from typing import Any

from cytoreview.workflows.camera import spec as camera
from cytoreview.workflows.detection import spec as detection
from cytoreview.workflows.jobs.job import Job
from cytoreview.workflows.maintenance import spec as maintenance
from cytoreview.workflows.models import spec as models
from cytoreview.workflows.screening import spec as screening

JOBS: tuple[Job[Any, Any], ...] = (
    camera.INTAKE,
    detection.DETECT,
    detection.MEASURE,
    detection.ADAPT,
    models.TRAIN,
    models.PREDICT,
    models.RECALIBRATE,
    models.STUDY,
    models.APPEARANCE,
    models.CURVE,
    models.HEAT_MAPS,
    screening.CASCADE,
    screening.CASCADE_STUDY,
    screening.SCREEN,
    maintenance.DEMO,
    maintenance.FINISH_DEMO,
    maintenance.HARDWARE,
    maintenance.CARD_CHECK,
)
