"""Users' own learners that reach beyond their process: to children, threads and GPUs."""

import json
import os
import time
from pathlib import Path

from sklearn.dummy import DummyClassifier
from threadpoolctl import threadpool_info


class Forking(DummyClassifier):
    """The first fit leaves a child behind, as multiprocessing does, and then waits to be killed."""

    def __init__(self, folder=None, own_session=False):
        super().__init__()
        self.folder = folder
        self.own_session = own_session

    def fit(self, X, y):
        if not list(Path(self.folder).glob("child.*")):
            if os.fork() == 0:
                if self.own_session:
                    os.setsid()
                Path(self.folder, f"child.{os.getpid()}").touch()
            time.sleep(300)
            os._exit(0)
        return super().fit(X, y)


class Witness(DummyClassifier):
    """Each fit notes when it ran, with how many threads, and on which GPUs."""

    def __init__(self, folder=None, tag=None):
        super().__init__()
        self.folder = folder
        self.tag = tag

    def fit(self, X, y):
        start = time.time()
        time.sleep(0.15)
        seen = {
            "tag": self.tag,
            "start": start,
            "end": time.time(),
            "threads": sorted({pool["num_threads"] for pool in threadpool_info()}),
            "gpus": os.environ.get("CUDA_VISIBLE_DEVICES"),
            "cpus": os.environ.get("SLURM_CPUS_ON_NODE"),
        }
        Path(self.folder, f"seen.{os.getpid()}.{start}").write_text(json.dumps(seen))
        return super().fit(X, y)
