"""The members of an OpenML benchmark suite."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress

from bench._datasets.errors import UnavailableError
from bench._datasets.sources.downloads import Downloads
from bench._datasets.sources.openml_api import OpenmlSet, OpenmlSuite, OpenmlTask, ask
from bench._datasets.spec import DatasetSpec, plain_name
from bench._errors import InputError


def suite_members(spec: DatasetSpec, downloads: Downloads) -> list[tuple[DatasetSpec, str | None]]:
    """Each member under OpenML's name for its data, and the reason to leave it out, if there is one."""
    suite = ask(f"study/{spec.openml_suite}", OpenmlSuite, downloads)
    # What cannot be described now is reported with the other members, when its turn comes.
    tasks, names = {}, {}
    for number in suite.task_ids:
        with suppress(UnavailableError, InputError):
            tasks[number] = ask(f"task/{number}", OpenmlTask, downloads)
    for number in suite.data_ids:
        with suppress(UnavailableError, InputError):
            names[number] = plain_name(ask(f"data/{number}", OpenmlSet, downloads).name).lower()
    if spec.splits == "official":
        if not suite.task_ids:
            raise InputError(f"{spec.name} has no tasks, and so no official splits. Remove `splits`.")
        key, numbers = "openml_task", suite.task_ids
        names = {number: names[task.data_id] for number, task in tasks.items() if task.data_id in names}
        refusals = {number: task.refusal for number, task in tasks.items()}
    else:
        key, numbers = "openml", suite.data_ids
        classified = {task.data_id for task in tasks.values() if task.refusal is None}
        refusals = {task.data_id: task.refusal for task in tasks.values() if task.data_id not in classified}
    uses, members = Counter(names.values()), []
    for number in dict.fromkeys(numbers):
        name = names.get(number)
        if name and uses[name] > 1:
            name = f"{name[:80]}-{number}"
        member = DatasetSpec.model_validate({"name": name, key: number, "duplicates": spec.duplicates})
        members.append((member, refusals.get(number)))
    return members
