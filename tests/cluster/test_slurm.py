"""Ordinary use of a real Slurm through a real sshd."""

import json
import re
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from bench._cluster import shell
from bench._cluster.backend import ClusterError
from bench._cluster.settings import load_cluster
from bench._cluster.setup import check_links
from bench._home import Home
from bench._runs.driving import closing, finishing, reconciling
from tests.support.slurm_lab import free_port
from tests.support.studies import COMMAND, benchgrid, compute, plan_run, rows, scores, wait_for, write_study


def test_the_dag_on_slurm_gives_the_local_scores_and_explanations_for_both_tasks(
    home, lab, tmp_path, monkeypatch
):
    secret = "correct-horse-battery"
    extra = {"key_file": str(lab.folder / "user_key"), "host_key": lab.host_key}
    connection = {"conn_type": "ssh", "host": "127.0.0.1", "port": lab.ssh_port, "login": lab.user}
    monkeypatch.setenv("AIRFLOW_CONN_LAB", json.dumps(connection | {"password": secret, "extra": extra}))
    lab.write_cluster(home, ssh=None, ssh_connection="lab", max_jobs_per_chunk=4, max_array_size=2)
    prices = (f"{row % 7},{row % 5},{row % 7 * 10.5 + row % 11 / 8}\n" for row in range(77))
    (tmp_path / "prices.csv").write_text("rooms,floor,price\n" + "".join(prices))
    study = write_study(
        tmp_path,
        datasets=["sklearn-iris", {"path": "prices.csv", "target": "price", "keep": ["rooms"]}],
        learners=["elastic_net", {"use": "randomForest", "tune": False}, "ensemble"],
        metric={"classification": "error", "regression": "rmse"},
        explain={"importance": True, "curve": [0.5]},
        tuning={"evaluations": 3},
    )
    finished = benchgrid("run", study, "--cluster", "lab")

    assert Path(finished.stdout.splitlines()[-1]).is_file()
    assert "Leaderboard" in finished.stdout
    [(run_id,)] = rows("SELECT run_id FROM runs")
    assert len({name for name in lab.queue("%j|%F", "all") if run_id in name}) > 1
    local = Home.open(tmp_path / "local")
    compute(local, study)
    assert len(scores()) == 12
    assert scores() == scores(local)
    assert rows("SELECT DISTINCT status FROM results") == [("ok",)]
    finishing.analyse(local, rows("SELECT run_id FROM runs", local)[0][0])
    for query in (
        "SELECT learner, iteration, value FROM scores WHERE metric = 'rmse'",
        "SELECT dataset, learner, feature, importance FROM importances",
        "SELECT dataset, learner, train_rows, score FROM learning_curves",
    ):
        assert rows(f"{query} ORDER BY ALL") == rows(f"{query} ORDER BY ALL", local) != []
    assert not [
        path for path in home.root.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()
    ]


COUNTED = """
from sklearn.naive_bayes import GaussianNB

class Counted(GaussianNB):
    def fit(self, X, y):
        with open({log!r}, "a") as log:
            print(len(X), file=log)
        return super().fit(X, y)
"""


@pytest.mark.slow_fault
def test_an_ensemble_fits_nothing_that_its_members_jobs_have(home, lab, tmp_path):
    lab.write_cluster(home)
    log = tmp_path / "fits"
    (tmp_path / "counted.py").write_text(COUNTED.format(log=str(log)))

    def computed(*learners, iterations):
        """The jobs, and the fits by their rows: 120 in a split, and 80 in each of its three inner folds."""
        log.write_text("")
        study = write_study(tmp_path, learners=learners, resampling={"iterations": iterations})
        state = compute(home, study, cluster="lab")
        assert (state.state, state.failed) == ("finished", 0)
        return state.to_compute, Counter(log.read_text().split())

    jobs, fits = computed("lda", "counted.Counted", iterations=2)
    assert (jobs, set(fits)) == (4, {"120"})
    assert computed("lda", "counted.Counted", "ensemble", iterations=2) == (2, {"80": 6})
    jobs, fits = computed("lda", "counted.Counted", "ensemble", iterations=3)
    assert (jobs, fits["80"]) == (3, 3)


def test_odd_paths_a_jump_host_and_setup_lines(home, lab, tmp_path):
    workdir = '~/it\'s $(touch hacked) 100% "odd"; x'
    lab.write_cluster(
        home,
        workdir=workdir,
        ssh=lab.ssh() | {"jump": f"127.0.0.1:{lab.ssh_port}"},
        setup=["module() { echo $2 >> ~/loaded; }", "module load python"],
        sbatch_options=["--comment=a b; touch hacked"],
    )
    assert compute(home, write_study(tmp_path), cluster="lab").state == "finished"
    assert (lab.folder / "home" / workdir[2:] / "code").is_dir()
    assert "python" in (lab.folder / "home" / "loaded").read_text()
    assert not list(lab.folder.rglob("hacked"))


def test_arrays_are_fed_as_the_queue_drains_with_few_commands(home, lab, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", lab.environment["SLURM_CONF"])
    lab.write_cluster(home, ssh=None, max_jobs_per_chunk=1, max_queued=2)
    commands, real_run = [], shell.LoginNodeShell.run
    monkeypatch.setattr(shell.LoginNodeShell, "run", lambda *given: commands.append(1) or real_run(*given))
    run_id = plan_run(home, write_study(tmp_path, resampling={"iterations": 4}), cluster="lab")
    per_poll, queued = [], []

    def watch(state):
        per_poll.append(len(commands))
        queued.append(len(lab.queue()))
        commands.clear()

    assert reconciling.advance(home, run_id, 300, watch).state == "finished"
    assert max(queued) == 2
    assert max(per_poll) <= 8


def test_an_array_above_the_sites_limit_is_split(home, lab, tmp_path):
    lab.write_cluster(home, max_jobs_per_chunk=1, sbatch_options=["--hold"])
    run_id = plan_run(home, write_study(tmp_path, resampling={"iterations": 300}), cluster="lab")
    wait_for(lambda: reconciling.advance(home, run_id, 0, lambda state: None).submitted == 2)
    assert len(lab.queue()) == 300
    closing.cancel(home, run_id)
    assert not lab.queue()


@pytest.mark.slow_fault
def test_cancel_and_ctrl_c_stop_their_own_arrays_only(home, lab, gate, tmp_path):
    gate.close()
    lab.write_cluster(home)
    first, second = (
        write_study(tmp_path, name=name, seed=seed, learners=["gaussian_nb", gate.learner])
        for seed, name in enumerate(("first", "second"))
    )
    benchgrid("run", first, "--cluster", "lab", "--detach")
    attached = subprocess.Popen(
        [*COMMAND, "run", second, "--cluster", "lab"], stderr=subprocess.PIPE, text=True
    )
    wait_for(lambda: len(gate.held()) == 2)

    def status():
        return {row["study"]: row for row in json.loads(benchgrid("status", "--format", "json").stdout)}

    # A run has no ETA until a poll has brought its first results home.
    wait_for(lambda: status()["second"]["done"] == 2)
    progress = status()
    assert (progress["first"]["done"], progress["first"]["jobs"]) == (2, 4)
    assert progress["second"]["eta_seconds"] > 0
    assert "no command is attached" in progress["first"]["message"]
    assert "incomplete" in Path(benchgrid("report", "first").stdout.strip()).read_text()

    attached.send_signal(signal.SIGINT)
    assert "Interrupted" in attached.communicate(timeout=120)[1]
    assert attached.returncode == 1
    wait_for(lambda: len(lab.queue()) == 1)
    assert progress["first"]["run_id"] in lab.queue("%j")[0]

    benchgrid("cancel")
    wait_for(lambda: not lab.queue())
    assert rows("SELECT state FROM runs") == [("cancelled",)] * 2
    assert rows("SELECT study, count(*) FROM results GROUP BY 1 ORDER BY 1") == [("first", 2), ("second", 2)]


def test_check_passes_every_link(home, lab):
    lab.write_cluster(home)
    assert benchgrid("cluster", "check", "lab").stdout.splitlines()[-1] == "ok: a one-job array"
    assert rows("SELECT * FROM runs") == []


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (lambda lab: {"ssh": lab.ssh(free_port())}, "login.*no connection"),
        (lambda lab: {"ssh": lab.ssh() | {"known_hosts": None}}, "login.*host key .* is unknown"),
        (
            lambda lab: {"ssh": lab.ssh() | {"key_file": str(lab.folder / "host_key")}},
            "login.*refused the login",
        ),
        (lambda lab: {"setup": ["module load nothing"]}, "setup.*module"),
        (lambda lab: {"workdir": "/proc/nowhere"}, "workdir"),
        (lambda lab: {"python": "/no/python"}, "Python.*\n.*cluster setup"),
    ],
)
def test_check_names_the_first_broken_link(home, lab, broken, message):
    lab.write_cluster(home, **broken(lab))
    with pytest.raises(ClusterError, match=f"Broken link: .*{message}"):
        check_links(home, load_cluster(home, "lab"), lambda line: None)


def test_a_changed_host_key_is_refused(home, lab, tmp_path):
    (tmp_path / "known").write_text(f"[127.0.0.1]:{lab.ssh_port} {(lab.folder / 'user_key.pub').read_text()}")
    lab.write_cluster(home, ssh=lab.ssh() | {"known_hosts": str(tmp_path / "known")})
    with pytest.raises(ClusterError, match="is not the known one"):
        check_links(home, load_cluster(home, "lab"), lambda line: None)


@pytest.mark.slow_fault
def test_setup_builds_an_environment_without_airflow(home, lab, tmp_path):
    python = Path(sys.base_prefix) / "bin"
    lab.write_cluster(
        home, python=None, workdir=str(tmp_path / "my work"), setup=[f'export PATH={python}:"$PATH"']
    )
    benchgrid("cluster", "setup", "lab")
    # The boosters come only on request, with --with.
    notes = re.findall("note: (.*)", benchgrid("cluster", "check", "lab").stdout)
    assert [note.partition(" is missing there")[0] for note in notes] == ["lightgbm", "xgboost", "catboost"]
    assert not list((tmp_path / "my work" / "env").glob("lib/*/site-packages/airflow"))
