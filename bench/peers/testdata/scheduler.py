"""Usage: scheduler.py adaptive|fixed MAX_WORKERS WORKER_DELAY

Starts a Dask scheduler and prints its HTTP address. Then reads "ARRIVAL LENGTH"
lines, runs each as a sleeping task, and notes what happens in $FOLDER/log.
"""

import asyncio
import itertools
import os
import sys
import time
from pathlib import Path

import dask
from distributed import Client, Scheduler, SchedulerPlugin, SpecCluster, get_worker
from distributed.deploy.spec import ProcessInterface

FOLDER = os.environ["FOLDER"]


def note(event, name):
    with open(f"{FOLDER}/log", "a") as log:
        print(event, name, time.time(), file=log)


def job(n, length):
    note("used", get_worker().name)
    note("start", n)
    time.sleep(length)
    note("finish", n)


class NoteReady(SchedulerPlugin):
    def add_worker(self, scheduler, worker):
        note("ready", scheduler.workers[worker].name)


class Worker(ProcessInterface):
    def __init__(self, scheduler, name):
        super().__init__()
        self.name = name

    async def start(self):
        script = Path(__file__).with_name("worker.sh")
        # In a session of its own, as under bellows, so that Linux gives it the same share of the CPU.
        self.process = await asyncio.create_subprocess_exec("sh", script, self.name, start_new_session=True)
        await super().start()

    async def close(self):
        if self.process.returncode is None:
            self.process.terminate()
        await super().close()


class Cluster(SpecCluster):
    """Uses no name twice, so that the log can tell workers apart."""

    serials = itertools.count()

    def new_worker_spec(self):
        return {f"w{next(self.serials)}": self.new_spec}


async def main(mode, max_workers, delay):
    routes = "distributed.scheduler.http.routes"
    dask.config.set({routes: ["distributed.http.scheduler.api", *dask.config.get(routes)]})
    options = {"host": "127.0.0.1", "port": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0", "plugins": [NoteReady()]}
    cluster = Cluster(scheduler={"cls": Scheduler, "options": options}, worker={"cls": Worker, "options": {}}, asynchronous=True, silence_logs=40)
    async with cluster, Client(cluster, asynchronous=True) as client:
        Path(FOLDER, "settings").write_text(f"{cluster.scheduler_address} {delay}\n")
        if mode == "adaptive":
            cluster.adapt(minimum=0, maximum=int(max_workers))
        print(f"127.0.0.1:{cluster.scheduler.http_server.port}", flush=True)

        async def run(n, arrival, length):
            await asyncio.sleep(float(arrival))
            note("arrive", n)
            await client.submit(job, n, float(length))

        lines = await asyncio.to_thread(sys.stdin.readlines)
        await asyncio.gather(*(run(n, *line.split()) for n, line in enumerate(lines)))


asyncio.run(main(*sys.argv[1:]))
