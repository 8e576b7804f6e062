#!/usr/bin/env bash
# Runs one server of a distributed Airflow in the foreground, on loopback. README.md has the order.
set -euo pipefail
: "${DEMO:?should name a folder for all that the servers store}"
docker=$(cd "$(dirname "$0")/../../docker" && pwd)
PATH=$PATH:$(echo /usr/lib/postgresql/*/bin | tr ' ' :)

: "${API_PORT:=58080}" "${DATABASE_PORT:=55432}" "${BROKER_PORT:=56379}"
export SSH_PORT=${SSH_PORT:-52222} CONTROLLER_PORT=${CONTROLLER_PORT:-56817} NODE_PORT=${NODE_PORT:-56818}
export SECRETS=$DEMO/secrets STATE=$DEMO/slurm DATABASE=127.0.0.1:$DATABASE_PORT BROKER=127.0.0.1:$BROKER_PORT
SSH_USER=$(id -un) CLUSTER_PYTHON=$(command -v python)
export SSH_HOST=127.0.0.1 SSH_USER CLUSTER_WORKDIR=$DEMO/cluster CLUSTER_PYTHON
export AIRFLOW__API__PORT=$API_PORT AIRFLOW__API__BASE_URL=http://127.0.0.1:$API_PORT
export AIRFLOW__CORE__EXECUTION_API_SERVER_URL=http://127.0.0.1:$API_PORT/execution/
export AIRFLOW__CORE__HOSTNAME_CALLABLE=socket.gethostname
# What the hosts share: benchgrid's home, and the tasks' logs.
export BENCHGRID_HOME=$DEMO/home AIRFLOW__LOGGING__BASE_LOG_FOLDER=$DEMO/logs

# on_host NAME COMMAND...: with a host name, processes and folders of its own. All end with `unshare`.
on_host() {
    local folder=$DEMO/hosts/$1
    export AIRFLOW_HOME=$folder/airflow TMPDIR=$folder/tmp
    mkdir -p "$AIRFLOW_HOME" "$TMPDIR"
    rm -f "$AIRFLOW_HOME"/*.pid
    # The inner shell stays as process 1, to reap orphans as an init would.
    exec unshare --pid --uts --mount-proc --kill-child sh -c \
        'hostname "$1" && mount --bind "$0" /etc/hosts && shift && "$@"; exit' "$DEMO/hosts.txt" "$@"
}

# PostgreSQL refuses to run as root.
as_nobody=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)

case ${1-} in
prepare)
    chmod 711 "$DEMO"
    "$docker/make-secrets.sh" "$SECRETS"
    mkdir -p -m 700 "$BENCHGRID_HOME" "$BENCHGRID_HOME/studies" "$DEMO/logs" "$DEMO/hosts"
    echo "127.0.0.1 localhost api scheduler processor worker-1 worker-2 terminal" >"$DEMO/hosts.txt"
    install -d -m 700 -o nobody "$DEMO/postgres"
    install -m 600 -o nobody "$SECRETS/database_password" "$DEMO/postgres/password"
    cd "$DEMO/postgres"
    "${as_nobody[@]}" initdb --username=airflow --pwfile=password --auth=scram-sha-256 --encoding=UTF8 data
    echo "CREATE DATABASE airflow" | "${as_nobody[@]}" postgres --single -D data postgres
    ;;
postgres)
    cd "$DEMO/postgres"
    exec "${as_nobody[@]}" postgres -D data -h 127.0.0.1 -p "$DATABASE_PORT" -k ""
    ;;
redis)
    exec redis-server - --bind 127.0.0.1 --port "$BROKER_PORT" --save "" \
        <<<"requirepass $(cat "$SECRETS/broker_password")"
    ;;
slurm) exec "$docker/slurm.sh" ;;
init) on_host api "$docker/airflow.sh" init ;;
api-server) on_host api "$docker/airflow.sh" api-server ;;
# The log servers of these two would listen on every interface.
scheduler) on_host scheduler "$docker/airflow.sh" scheduler --skip-serve-logs ;;
worker-1 | worker-2) on_host "$1" "$docker/airflow.sh" celery worker --skip-serve-logs ;;
dag-processor) on_host processor "$docker/airflow.sh" dag-processor ;;
benchgrid) on_host terminal "$docker/airflow.sh" "$@" ;;
*)
    echo "usage: $0 prepare | postgres | redis | slurm | init | api-server | scheduler | dag-processor" \
        "| worker-1 | worker-2 | benchgrid COMMAND" >&2
    exit 2
    ;;
esac
