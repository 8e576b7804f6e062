name: on-slurm
extends: quickstart
description: The quickstart study on the stack's Slurm node. Study files in this folder appear as DAGs.
cluster: slurm
