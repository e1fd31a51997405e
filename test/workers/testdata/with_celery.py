import json
import os

import jobs
from celery import Celery

app = Celery(broker=os.environ["BROKER"])
app.conf.update(json.loads(os.environ.get("SETTINGS", "{}")))
if prefix := os.environ.get("KEY_PREFIX"):
    app.conf.broker_transport_options = {"global_keyprefix": prefix}
work = app.task(jobs.work)
submit = work.delay


def schedule(job):
    work.apply_async([job], countdown=15)
