"""The commands `cluster setup` and `cluster check`."""

from __future__ import annotations

from typing import Annotated

import typer

from bench._home import Home

app = typer.Typer(help="Prepare and try a Slurm cluster.", no_args_is_help=True)

_Name = Annotated[str, typer.Argument(help="A name in the home's clusters/.")]


def _print(line: str) -> None:
    print(line, flush=True)


@app.command()
def setup(
    name: _Name,
    extra: Annotated[
        list[str] | None, typer.Option("--with", help="Another package that a learner needs.")
    ] = None,
) -> None:
    """Build the workers' Python environment in the cluster's workdir, with this machine's versions."""
    from bench._cluster.setup import set_up
    from bench._runs.cluster_check import slurm_cluster

    home = Home.open()
    set_up(home, slurm_cluster(home, name), extra or [], _print)


@app.command()
def check(name: _Name) -> None:
    """Try every link from SSH to a one-job array, and name the first broken one."""
    from bench._runs.cluster_check import check_cluster

    check_cluster(Home.open(), name, _print)
