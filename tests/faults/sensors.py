"""The daemon's work in one process that is quick to start: the real sensors, and the runs that they ask for."""

from emodels_pipeline.assets import instance, requests, sensors
from tests.assets.projects import launch, tick


def run_until_idle():
    """Go on without the daemon's pauses. A run that fails raises its error."""
    requests.RETRY_SECONDS = sensors.QUIET_SECONDS = instance.START_SECONDS = 0
    is_idle = False
    while not is_idle:
        is_idle = True
        for sensor in sensors.SENSORS:
            for request in tick(sensor.name).run_requests:
                is_idle = False
                launch(sensor.job_name, request, raise_on_error=True)
