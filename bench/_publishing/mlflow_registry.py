"""A name in MLflow's model registry as a destination. Each model is a new version, with its card as tags."""

from __future__ import annotations

import itertools
import os
import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from bench._errors import BenchgridError
from bench._home import Home
from bench._model.estimator import FittedModel
from bench._model.mlflow_format import import_mlflow, save_for_mlflow
from bench._publishing.destination import ModelCard

_TAG_PREFIX = "benchgrid."
# MLflow's stores that are no server: a folder, or a database. Plugins such as SageMaker's add other schemes.
_SERVERLESS_SCHEMES = ("", "file", "sqlite", "postgresql", "mysql", "mssql")


class MlflowRegistry:
    def __init__(self, home: Home, model_name: str) -> None:
        self.name = f"models:/{model_name}"
        self._home, self._model_name = home, model_name
        self._mlflow = import_mlflow()
        with self._explained():
            self._client = self._mlflow.MlflowClient()

    def current(self) -> tuple[str, ModelCard] | None:
        # Unity Catalog has no `latest_versions`, and gives no tags with the results of a search.
        with self._explained():
            newest = max(self._version_numbers(), default=None)
            if newest is None:
                return None
            tags = self._client.get_model_version(self._model_name, str(newest)).tags
        ours = {
            key.removeprefix(_TAG_PREFIX): value
            for key, value in tags.items()
            if key.startswith(_TAG_PREFIX) and value != "None"
        }
        return f"{self.name}/{newest}", ModelCard.model_validate({"identity": None} | ours)

    def recover(self, card: ModelCard) -> None:
        """A version appears in one step, with its tags."""

    def require_replaceable(self, study: str) -> None:
        """A new version replaces nothing."""

    def put(self, model: FittedModel, content: bytes, card: ModelCard) -> str:
        client, name = self._client, self._model_name
        tags = {_TAG_PREFIX + key: str(value) for key, value in card.model_dump(exclude_none=True).items()}
        with self._explained():
            if not self._is_registered():
                client.create_registered_model(name)
            run = client.create_run(self._experiment(str(card.study)), tags=tags, run_name=card.run_id).info
            with tempfile.TemporaryDirectory(dir=self._home.scratch) as scratch:
                save_for_mlflow(model, Path(scratch, "model"))
                client.log_artifacts(run.run_id, str(Path(scratch, "model")), "model")
            if card.score is not None:
                client.log_metric(run.run_id, card.metric, card.score)
            client.set_terminated(run.run_id)
            version = client.create_model_version(name, f"{run.artifact_uri}/model", run.run_id, tags=tags)
        return f"{self.name}/{version.version}"

    def restore(self, content: bytes, card: ModelCard) -> str:
        """Register the model again, as the newest version. No version is deleted."""
        return self.put(pickle.loads(content), content, card)

    def content(self) -> bytes | None:
        return None

    def _is_registered(self) -> bool:
        try:
            self._client.get_registered_model(self._model_name)
        except self._mlflow.MlflowException as error:
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "NOT_FOUND"):
                raise
            return False
        return True

    def _version_numbers(self) -> Iterator[int]:
        if not self._is_registered():
            return
        quote = '"' if "'" in self._model_name else "'"
        token = None
        while True:
            page = self._client.search_model_versions(
                f"name={quote}{self._model_name}{quote}", page_token=token
            )
            yield from (int(each.version) for each in page)
            if not (token := page.token):
                return

    def _experiment(self, study: str) -> str:
        """Find or create the experiment that holds the models' files. A deleted one keeps its name."""
        scheme = urlsplit(self._client.tracking_uri).scheme.partition("+")[0]
        # There an experiment's name is a path in the workspace.
        folder = "/Shared/" if self._client.tracking_uri.startswith("databricks") else ""
        stem = os.environ.get("MLFLOW_EXPERIMENT_NAME") or f"{folder}benchgrid-{study}"
        for number in itertools.count(1):
            name = stem if number == 1 else f"{stem}-{number}"
            known = self._client.get_experiment_by_name(name)
            if known is None:
                break
            if known.lifecycle_stage == "active":
                return str(known.experiment_id)
        # Without a server, MLflow would keep the files in whatever folder the task happens to run in.
        is_serverless = scheme in _SERVERLESS_SCHEMES and not folder
        location = (self._home.root / "mlflow" / study).as_uri() if is_serverless else None
        return str(self._client.create_experiment(name, location))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._mlflow.MlflowException as error:
            raise BenchgridError(
                f"MLflow has not taken the model {self._model_name}: {error.message}"
            ) from None
