"""The embedded Airflow's folder, settings and database. Importing this does not import Airflow."""

from __future__ import annotations

import base64
import json
import os
import secrets
import socket
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from bench._atomic import write_text
from bench._errors import BenchgridError, InputError
from bench._home import Home
from benchgrid_airflow._internals import SERVER_CONTEXT

# Names the file with the request of a `benchgrid run`; the DAG file then defines that study alone.
REQUEST_VARIABLE = "BENCHGRID_REQUEST"
# Tells the embedded scheduler to import what benchgrid's tasks need. Another Airflow's is left as it is.
PRELOAD_VARIABLE = "BENCHGRID_PRELOAD"
USER = "admin"
AIRFLOW = (sys.executable, "-P", "-m", "airflow")

_AUTH_MANAGER = "airflow.api_fastapi.auth.managers.simple.simple_auth_manager.SimpleAuthManager"
_STUDIES_BUNDLE = {"name": "benchgrid", "classpath": "benchgrid_airflow.bundle.StudiesBundle", "kwargs": {}}
_USER_DAGS_BUNDLE = {
    "name": "dags-folder",
    "classpath": "airflow.dag_processing.bundles.local.LocalDagBundle",
    "kwargs": {},
}


def dags_folder() -> Path:
    """Return the folder of our DAG file: inside the package in a wheel, and at the top of a checkout."""
    package = Path(__file__).parent
    return package / "dags" if (package / "dags").is_dir() else package.parents[1] / "dags"


def this_airflow() -> str:
    """Return an id that tells this Airflow from another on the same home. Local tasks share it."""
    return f"{socket.gethostname()}:{os.environ.get('AIRFLOW_HOME', '')}"


def database_file(home: Home) -> Path:
    return home.airflow / "airflow.db"


def password_file(home: Home) -> Path:
    return home.airflow / "passwords.json"


def airflow_environment(
    home: Home, *, database: Path | None = None, user_dags: bool = False
) -> dict[str, str]:
    """Return the variables that configure the embedded Airflow.

    These win over airflow.cfg in the home, and over what the user has set for another Airflow.
    """
    keys = _secrets(home)
    settings = {
        "api__host": "127.0.0.1",
        "api__secret_key": keys["api"],
        "api_auth__jwt_secret": keys["jwt"],
        "core__auth_manager": _AUTH_MANAGER,
        "core__dags_are_paused_at_creation": "False",
        "core__dags_folder": str(home.airflow / "dags"),
        "core__executor": "LocalExecutor",
        "core__fernet_key": keys["fernet"],
        "core__load_examples": "False",
        "core__parallelism": "4",
        "core__simple_auth_manager_all_admins": "False",
        "core__simple_auth_manager_passwords_file": str(password_file(home)),
        "core__simple_auth_manager_users": f"{USER}:admin",
        "dag_processor__dag_bundle_config_list": json.dumps(
            [_STUDIES_BUNDLE, _USER_DAGS_BUNDLE] if user_dags else [_STUDIES_BUNDLE]
        ),
        "dag_processor__min_file_process_interval": "15",
        "dag_processor__refresh_interval": "30",
        "database__sql_alchemy_conn": f"sqlite:///{database or database_file(home)}",
    }
    return {
        "AIRFLOW_HOME": str(home.airflow),
        "AIRFLOW_CONFIG": str(home.airflow / "airflow.cfg"),
        "BENCHGRID_HOME": str(home.root),
        **{f"AIRFLOW__{name.upper()}": value for name, value in settings.items()},
    }


def helper_environment(home: Home, *, needs_database: bool) -> dict[str, str]:
    """Return the environment of a helper process that reads Airflow's connections.

    Connections come from the Airflow that AIRFLOW_HOME names, or else from the embedded one.
    """
    environment = dict(os.environ)
    if "AIRFLOW_HOME" not in environment:
        if needs_database:
            ensure_database(home)
        environment |= airflow_environment(home)
    return environment | SERVER_CONTEXT | {"AIRFLOW__LOGGING__LOGGING_LEVEL": "CRITICAL"}


def ensure_database(home: Home) -> None:
    """Create or migrate Airflow's own database, once for each of its versions."""
    stamp = home.airflow / f"migrated-{metadata.version('apache-airflow-core')}"
    with home.lock("airflow-database"):
        if stamp.exists() and database_file(home).exists():
            return
        environment = os.environ | airflow_environment(home)
        migrated = subprocess.run(
            [*AIRFLOW, "db", "migrate"], env=environment, capture_output=True, text=True
        )
        if migrated.returncode:
            raise BenchgridError(
                f"Airflow could not set up its database:\n{(migrated.stdout + migrated.stderr)[-2000:]}"
            )
        stamp.touch()


def _secrets(home: Home) -> dict[str, str]:
    """Return the embedded Airflow's keys. The first call creates them, with its folder and password."""
    path = home.airflow / "secrets.json"
    with home.lock("airflow-secrets"):
        if not path.exists():
            if database_file(home).exists() or (home.airflow / "logs").exists():
                raise InputError(
                    f"{home.airflow} belongs to an Airflow that benchgrid did not set up. Set BENCHGRID_HOME "
                    "to a folder of its own, or move that one away."
                )
            # Airflow's own files are readable by everyone, so the folder must not be.
            (home.airflow / "dags").mkdir(parents=True, exist_ok=True)
            home.airflow.chmod(0o700)
            write_text(password_file(home), json.dumps({USER: secrets.token_urlsafe(12)}))
            fernet = base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()
            write_text(
                path,
                json.dumps({"fernet": fernet, "jwt": secrets.token_hex(64), "api": secrets.token_hex(32)}),
            )
    return dict(json.loads(path.read_text()))
