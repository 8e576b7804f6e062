"""The pretrained learner, with a tiny checkpoint of random weights: its route is tested, not its accuracy."""

import hashlib
import pickle
import shlex
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import bench
from tests.support.needs import program
from tests.support.studies import benchgrid, compute, rows, write_study

pytestmark = pytest.mark.slow_fault
TINY = {"embed_dim": 16, "col_num_blocks": 1, "col_num_inds": 4, "row_num_blocks": 1, "icl_num_blocks": 1}
TINY |= {"col_nhead": 2, "row_nhead": 2, "icl_nhead": 2}


def write_checkpoint(path, seed=0, max_classes=10):
    import torch
    from tabicl._model.tabicl import TabICL

    torch.manual_seed(seed)
    config = TINY | {"max_classes": max_classes}
    state = TabICL(**config).state_dict()
    # Some layers start at zero, and would give every row the same answer.
    noisy = {name: each + 0.2 * torch.randn_like(each) for name, each in state.items()}
    torch.save({"config": config, "state_dict": noisy}, path)
    return path


def write_table(path, rows=90, classes=2):
    random = np.random.default_rng(0)
    size = random.normal(size=rows).round(2)
    frame = pd.DataFrame({"size": size, "kind": random.choice(["a", "b", "c"], rows)})
    noisy = size + random.normal(size=rows)
    frame["y"] = (
        pd.qcut(noisy, classes, [f"c{each}" for each in range(classes)]) if classes else noisy.round(2)
    )
    frame.loc[::9, "size"] = np.nan
    frame.to_csv(path, index=False)
    return frame.drop(columns="y")


def with_checkpoint(file="tiny.ckpt"):
    return {"use": "tabicl", "params": {"model_path": file, "n_estimators": 2}}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Hugging Face's protocol on loopback, for commands that are started after this."""
    content = write_checkpoint(tmp_path / "published.ckpt").read_bytes()
    served = SimpleNamespace(content=content, downloads=0, status=200)

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(served.status if self.path.endswith(".ckpt") else 404)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            served.downloads += self.path.endswith(".ckpt")
            self.wfile.write(served.content)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        for name in ("HF_HOME", "HF_HUB_CACHE"):
            monkeypatch.setenv(name, str(tmp_path / "hub"))
        yield served
        server.shutdown()


def test_it_is_downloaded_once_and_runs_on_a_gpu_node_without_a_network(home, lab, hub, tmp_path):
    unshare = [program("unshare"), "--map-current-user", "--net"]
    if subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("this machine allows no network namespace")
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec {shlex.join([*unshare, sys.executable])} "$@"\n')
    python.chmod(0o755)
    lab.write_cluster(home, python=str(python))
    study = write_study(tmp_path, learners=["tabicl", "lda"])

    benchgrid("check", study)
    benchgrid("plan", study)
    assert hub.downloads == 0
    benchgrid("run", study, "--cluster", "lab", "--no-airflow")
    jobs = "SELECT learner, status, gpus, count(*) FROM history GROUP BY ALL ORDER BY ALL"
    assert rows(jobs) == [("lda", "ok", 0, 2), ("tabicl", "ok", 1, 2)]
    # This machine has no GPU, and takes the cluster's results all the same.
    benchgrid("run", study, "--no-airflow")
    assert (rows("SELECT count(*) FROM records"), hub.downloads) == ([(4,)], 1)


@pytest.mark.parametrize(("fault", "cause"), [("status", "model_path"), ("content", "stated hash")])
def test_a_download_that_fails_or_is_damaged_stops_the_run(home, hub, tmp_path, fault, cause):
    setattr(hub, fault, 403 if fault == "status" else hub.content[::-1])
    finished = subprocess.run(
        [sys.executable, "-m", "bench", "run", write_study(tmp_path, learners=["tabicl"]), "--no-airflow"],
        capture_output=True,
        text=True,
    )
    assert finished.returncode != 0
    assert cause in " ".join(finished.stderr.split())
    assert "Traceback" not in finished.stderr


@pytest.mark.filterwarnings("ignore:The benchmark did not show")
def test_a_table_beyond_its_limits_is_skipped_and_other_weights_are_another_job(home, tmp_path):
    write_checkpoint(tmp_path / "tiny.ckpt")
    write_table(tmp_path / "few.csv")
    write_table(tmp_path / "many.csv", rows=330, classes=11)
    datasets = [{"path": f"{name}.csv", "target": "y"} for name in ("few", "many")]
    study = write_study(
        tmp_path, datasets=datasets, learners=[with_checkpoint(), "lda", "naiveBayes", "ensemble"]
    )

    answer = " ".join(bench.run(study).answer)
    assert "many: Skipped tabicl: it takes at most 10 classes, and the table has 11." in answer
    assert rows("SELECT DISTINCT dataset FROM results WHERE learner = 'tabicl'") == [("few",)]
    assert rows("SELECT status, count(*) FROM results GROUP BY 1") == [("ok", 14)]
    assert rows("SELECT learner IS NOT NULL FROM choices") == [(True,)]
    assert bench.fit(study, dataset="many").learner_ != "tabicl"
    with pytest.raises(bench.BenchgridError, match="at most 10 classes"):
        bench.fit(study, dataset="many", learner="tabicl")

    (tmp_path / "tiny.ckpt").rename(tmp_path / "moved.ckpt")
    study = write_study(tmp_path, datasets=datasets[:1], learners=[with_checkpoint("moved.ckpt"), "lda"])
    assert compute(home, study).to_compute == 0
    write_checkpoint(tmp_path / "moved.ckpt", seed=1)
    assert compute(home, study).to_compute == 2


@pytest.mark.parametrize("classes", [3, 0])
@pytest.mark.filterwarnings("ignore:Nothing is known")
def test_its_model_carries_the_checkpoint_and_predicts_a_row_alone_as_in_a_batch(home, tmp_path, classes):
    checkpoint = write_checkpoint(tmp_path / "tiny.ckpt", max_classes=10 if classes else 0)
    frame = write_table(tmp_path / "t.csv", classes=classes).head(10)
    model = bench.fit(
        write_study(tmp_path, datasets=[{"path": "t.csv", "target": "y"}], learners=[with_checkpoint()])
    )
    method = "predict_proba" if classes else "predict"
    together = getattr(model, method)(frame)
    checkpoint.unlink()

    predict = getattr(pickle.loads(pickle.dumps(model)), method)
    alone = np.concatenate([predict(frame.iloc[[row]]) for row in range(len(frame))])
    assert np.ptp(together, axis=0).max() > 1e-3
    assert alone == pytest.approx(together, abs=1e-4)
