"""A home with results, computed once and put back for each test that harms it, and in-process commands."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from bench._cli.app import app
from bench._home import Home
from bench._runs.driving import finishing
from bench._store.database import refresh_database
from tests.support.studies import compute, troubled, write_study


def command(*arguments):
    """Far quicker than a new process. It raises the errors that `benchgrid` would print."""
    app([*map(str, arguments)], standalone_mode=False)


@dataclass
class StoredHome:
    """The study `tiny` has lda and an own learner on iris, and `other` has lda on wine."""

    folder: Path
    tiny_run: str
    other_run: str

    @property
    def home(self):
        return Home.open(self.folder / "home")

    @property
    def tiny(self):
        return self.folder / "tiny.yaml"

    @classmethod
    def compute(cls, folder):
        home = Home.open(folder / "home")
        tiny = compute(home, write_study(folder, learners=["lda", troubled("none")]), workers=1).run_id
        other = compute(home, write_study(folder, name="other", datasets=["sklearn-wine"]), workers=1).run_id
        finishing.analyse(home, tiny)
        refresh_database(home)
        shutil.copytree(folder, folder.with_suffix(".clean"))
        return cls(folder, tiny, other)

    def put_back(self):
        """In the same place, as a moved home would build its database again."""
        shutil.rmtree(self.folder)
        shutil.copytree(self.folder.with_suffix(".clean"), self.folder)
