#!/usr/bin/env bash
# Entry point of the Airflow services: `init`, or any Airflow command such as `scheduler` or `celery worker`.
set -euo pipefail
: "${AIRFLOW_HOME:?}" "${BENCHGRID_HOME:?}"
secrets=${SECRETS:-/run/secrets}
secret() { cat "$secrets/$1"; }

AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=postgresql+psycopg2://airflow:$(secret database_password)@${DATABASE:?}/airflow
AIRFLOW__CORE__FERNET_KEY=$(secret fernet_key)
AIRFLOW__API__SECRET_KEY=$(secret api_key)
AIRFLOW__API_AUTH__JWT_SECRET=$(secret jwt_key)
AIRFLOW_CONN_SLURM=$(printf \
    '{"conn_type": "ssh", "host": "%s", "port": %d, "login": "%s", "extra": {"key_file": "%s", "host_key": "%s"}}' \
    "${SSH_HOST:?}" "${SSH_PORT:-22}" "${SSH_USER:?}" "$secrets/user_key" "$(secret host_key.pub | cut -d' ' -f1,2)")
export AIRFLOW__DATABASE__SQL_ALCHEMY_CONN AIRFLOW__CORE__FERNET_KEY AIRFLOW__API__SECRET_KEY \
    AIRFLOW__API_AUTH__JWT_SECRET AIRFLOW_CONN_SLURM
export AIRFLOW__API__HOST=${LISTEN:-127.0.0.1}
export AIRFLOW__CORE__EXECUTOR=LocalExecutor AIRFLOW__CORE__PARALLELISM=8
# With the address of a Redis server, tasks run on Celery workers.
if [ -n "${BROKER-}" ]; then
    AIRFLOW__CORE__EXECUTOR=CeleryExecutor
    AIRFLOW__CELERY__BROKER_URL=redis://:$(secret broker_password)@$BROKER/0
    export AIRFLOW__CELERY__BROKER_URL AIRFLOW__CELERY__WORKER_CONCURRENCY=${WORKER_SLOTS:-4}
fi
export AIRFLOW__CORE__LOAD_EXAMPLES=False AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION=False
export AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS=admin:admin
export AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE=$AIRFLOW_HOME/passwords.json
bundles='[{"name": "benchgrid", "classpath": "benchgrid_airflow.bundle.StudiesBundle", "kwargs": {}}]'
export AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST=${AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST:-$bundles}

case $1 in
init)
    mkdir -p "$AIRFLOW_HOME" "$BENCHGRID_HOME/clusters"
    chmod 700 "$AIRFLOW_HOME"
    printf '{"admin": "%s"}' "$(secret admin_password)" >"$AIRFLOW_HOME/passwords.json"
    cluster=$BENCHGRID_HOME/clusters/slurm.yaml
    [ -e "$cluster" ] || printf 'ssh_connection: slurm\nworkdir: "%s"\npython: "%s"\nmemory: 2G\n' \
        "${CLUSTER_WORKDIR:?}" "${CLUSTER_PYTHON:?}" >"$cluster"
    exec airflow db migrate
    ;;
benchgrid) exec "$@" ;;
*) exec airflow "$@" ;;
esac
