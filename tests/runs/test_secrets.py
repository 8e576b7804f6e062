"""Planted secrets must be in no file that people share, and in no message."""

import io
import pickle
import stat
import zipfile
from http.server import BaseHTTPRequestHandler

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bench
from bench import _secrets
from bench._home import Home
from bench._runs.housekeeping.archive import export_study
from bench._secrets import expanded, expanded_url, masked, masked_settings
from bench._store.records import read_records, record_files, write_records
from bench._store.run_tables import read_run_table, write_run_table
from tests.support.mirror import serve
from tests.support.studies import benchgrid, compute, rows, write_study

SECRETS = ("pw-in-url-1", "token-in-url-2", "env/token+3", "key-in-params-4", "key-from-env-5")
SERVICE = """
import warnings
from sklearn.naive_bayes import GaussianNB

class Service(GaussianNB):
    def __init__(self, api_key="", proxy="", fails=False, var_smoothing=1e-9, priors=None):
        self.api_key, self.proxy, self.fails = api_key, proxy, fails
        self.var_smoothing, self.priors = var_smoothing, priors

    def fit(self, X, y):
        self.header_ = f"Bearer {self.api_key}"
        warnings.warn(f"using {self.api_key} through {self.proxy}")
        if self.fails or not self.proxy.startswith("key-from"):
            raise RuntimeError(f"{self.api_key} was refused by {self.proxy}")
        return super().fit(X, y)
"""


@pytest.fixture(autouse=True)
def _nothing_known(monkeypatch):
    monkeypatch.setattr(_secrets, "_known_secrets", {})


def _texts(name, content):
    if name.endswith(".zip"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return " ".join(_texts(member, archive.read(member)) for member in archive.namelist())
    if name.endswith(".parquet"):
        return str(pq.read_table(pa.BufferReader(content)).to_pylist())
    return content.decode("latin-1")


def _leaks(home, *further):
    folders = (home.reports, home.records, home.data, *home.runs.glob("*/tables"))
    paths = [home.database, *further, *(path for each in folders for path in each.rglob("*.*"))]
    tables = [name for (name,) in rows("SELECT table_name FROM duckdb_tables()")]
    texts = {path: _texts(path.name, path.read_bytes()) for path in paths}
    texts |= {name: str(rows(f'FROM "{name}"')) for name in tables}
    return [(place, secret) for place, text in texts.items() for secret in SECRETS if secret in text]


def test_planted_secrets_reach_the_server_and_the_learner_but_nothing_that_is_shared(
    home, tmp_path, monkeypatch, caplog
):
    asked = []
    caplog.set_level("INFO", "httpx")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.path, self.headers["Authorization"]))
            self.send_response(404 if "gone" in self.path else 200)
            self.end_headers()
            self.wfile.write(b"x,y\n" + b"".join(b"%f,%d\n" % (n % 2 + n % 7 / 5, n % 2) for n in range(60)))

        def log_message(self, *arguments):
            pass

    monkeypatch.delenv("BENCHGRID_MIRROR")
    monkeypatch.setenv("DATA_TOKEN", SECRETS[2])
    monkeypatch.setenv("PROXY_KEY", SECRETS[4])
    (tmp_path / "service.py").write_text(SERVICE)
    params = {"api_key": SECRETS[3], "proxy": "${PROXY_KEY}"}
    learners = [
        {"name": name, "use": "service.Service", "params": params | {"fails": name == "bad"}}
        for name in ("good", "bad")
    ]
    with serve(Handler) as address:
        url = f"{address.replace('://', f'://me:{SECRETS[0]}@')}/t.csv?sig={SECRETS[1]}&token=${{DATA_TOKEN}}"
        study = write_study(tmp_path, datasets=[{"url": url, "target": "y"}], learners=learners)
        result = bench.run(study)
        fitted = benchgrid("fit", study, "--learner", "good", "--output", tmp_path / "m.model")
        export_study(home, "tiny", [result.run_id], tmp_path / "e.zip")
        gone = write_study(tmp_path, name="gone", datasets=[{"url": url.replace("t.csv", "gone.csv")}])
        with pytest.raises(bench.IncompleteRunError, match="404") as refusal:
            bench.run(gone)
    said = f"{result} {fitted.stdout} {fitted.stderr} {refusal.value} {caplog.text}"

    assert asked[0] == (f"/t.csv?sig={SECRETS[1]}&token=env%2Ftoken%2B3", "Basic bWU6cHctaW4tdXJsLTE=")
    assert rows("SELECT DISTINCT learner, message FROM results ORDER BY 1") == [
        ("bad", "RuntimeError: *** was refused by ${PROXY_KEY}"),
        ("good", None),
    ]
    assert _leaks(home, tmp_path / "m.model", tmp_path / "e.zip") == []
    assert [each for each in SECRETS if each in said] == []

    with pytest.warns(UserWarning, match="API_KEY is not set"):
        model = pickle.loads((tmp_path / "m.model").read_bytes())
    assert len(model.predict(pd.DataFrame({"x": [0.0, 2.0]}))) == 2
    monkeypatch.delenv("PROXY_KEY")
    with pytest.raises(bench.InputError, match="PROXY_KEY is not set"):
        bench.plan(study)


def test_runs_that_were_stored_with_a_secret_are_masked(home, tmp_path):
    run_id = compute(home, write_study(tmp_path)).run_id
    [about] = read_run_table(home, run_id, "runs").to_pylist()
    definition = f"{about['definition']}steps: {{s: {{use: a.B, params: {{token: {SECRETS[3]}}}}}}}\n"
    write_run_table(home, run_id, "runs", [about | {"definition": definition}])
    for path in record_files(home):
        records = read_records(path)
        messages = pa.array([f"no {SECRETS[3]}"] * len(records), pa.string())
        spoilt = records.set_column(records.column_names.index("message"), "message", messages)
        if len(records):
            write_records(path, spoilt)
    home.report("tiny", run_id).parent.mkdir(parents=True)
    home.report("tiny", run_id).write_text(definition)

    export_study(home, "tiny", [run_id], tmp_path / "e.zip")
    assert _leaks(home, tmp_path / "e.zip") == []
    assert rows("SELECT count(*), min(message) FROM results") == [(2, "no ***")]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://me:pw@example.org/a@b.csv", "https://***@example.org/a@b.csv"),
        ("https://ghp_abcdef@example.org/t.csv", "https://***@example.org/t.csv"),
        ("postgresql://me:a/b#c@db:5432/x?sslmode=require", "postgresql://me:***@db:5432/x?sslmode=require"),
        (
            "see http://h/t?format=csv&key=ab&X-Sig=0123456789.",
            "see http://h/t?format=csv&key=***&X-Sig=***.",
        ),
        ("host=db password=abc user=me", "host=db password=*** user=me"),
        ("https://h:8080/a@b?id=123456&token=${T}", None),
        ("postgresql://me:${PASSWORD}@db/x", None),
    ],
)
def test_urls_are_masked_and_stay_readable(text, shown):
    assert masked(text) == masked(masked(text)) == (shown or text)


def test_names_count_among_parameters_alone():
    harmless = {"token_pattern": "abcdef", "pad_token": "padding", "max_tokens": 5000, "key": "column"}
    secret = {"clf__apiKey": "a", "headers": {"Authorization": "Bearer b"}, "hf_token": ["c"]}
    hidden = {"clf__apiKey": "***", "headers": {"Authorization": "***"}, "hf_token": ["***"]}
    ordered = {"ordered": {"token": ["low", "high"]}}
    assert masked_settings(ordered | {"params": harmless | secret}) == ordered | {"params": harmless | hidden}


@given(st.text(st.characters(min_codepoint=33, max_codepoint=300), min_size=6, max_size=20))
def test_any_password_survives_its_place_in_a_url(password):
    import httpx

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PW", password)
        assert httpx.URL(expanded_url("https://me:${PW}@example.org/t.csv")).password == password


def test_only_capitals_name_a_variable_and_a_mask_is_refused():
    assert expanded("${text} $${NAME} $HOME") == "${text} ${NAME} $HOME"
    with pytest.raises(ValueError, match="where a secret was taken out"):
        expanded_url("https://***@example.org/t.csv")


@pytest.mark.parametrize(("before", "mode"), [(None, 0o700), ("studies", 0o700), ("thesis", 0o755)])
def test_a_new_home_is_private_unless_the_folder_has_other_uses(tmp_path, before, mode):
    root = tmp_path / "new"
    if before:
        (root / before).mkdir(parents=True)
        root.chmod(0o755)
    assert stat.S_IMODE(Home.open(root).root.stat().st_mode) == mode


def test_text_of_a_table_that_looks_like_a_secret_stays_data_in_a_model(tmp_path, monkeypatch):
    label = "a-label-of-the-table"
    link = f"https://example.org/?server_secret={label}"
    monkeypatch.setenv("SERVER_SECRET", "made-up-secret")
    frame = pd.DataFrame({"x": [row % 7 for row in range(40)], link: 1, "y": [label, "other"] * 20})
    frame.to_csv(tmp_path / "t.csv", index=False)
    study = write_study(tmp_path, datasets=[{"path": "t.csv", "target": "y", "drop": [link]}])
    assert label not in masked(link)
    model = pickle.loads(pickle.dumps(bench.fit(study, learner="lda")))
    assert list(model.classes_) == [label, "other"]
