"""A fingerprint changes with every edit that can change a result, and with nothing else."""

import os
import pickle
import subprocess
import sys

import pytest

from bench._notebook.fingerprint import fingerprint, pickled

NOTEBOOK = """
import dataclasses, enum, functools, re
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

SCALE = 2.0
WORDS = {"red", "green", "blue"}
TABLE = np.arange(4.0)
LOOKUP = pd.Series({"a": 1, "b": 7})
PATTERN = re.compile("a+")
UNUSED = 1

class Mode(enum.Enum):
    FAST = 11
    SLOW = 12

@dataclasses.dataclass
class Options:
    depth: int = 3

OPTIONS = Options()

@functools.lru_cache
def cached(n):
    return 13 if n < 1 else cached(n - 1)

def innermost(x, power=5, *, shift=6):
    return x**power + shift + SCALE + len(WORDS) + TABLE[1] + LOOKUP["b"] + len(PATTERN.pattern)

def closing(offset):
    return lambda x: sum(innermost(each) for each in [x]) + offset + (x in {"p", "q", "r"})

helper = functools.partial(closing(8), 9)

class Base(BaseEstimator):
    limit = 14

    @staticmethod
    def static():
        return 15

    @property
    def mode(self):
        return Mode.FAST.value + 16

class Mine(Base):
    def __init__(self, size=17):
        self.size = size

    def value(self):
        own = self.limit + self.static() + self.mode + np.abs(self.size)
        return own + helper() + cached(2) + OPTIONS.depth

estimator = Mine(size=18)
"""


def defined(source=NOTEBOOK, file="cell-1"):
    namespace = {"__name__": "__main__"}
    exec(compile(source, file, "exec"), namespace)
    return namespace


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SCALE = 2.0", "SCALE = 2"),
        ('"green"', '"grey"'),
        ("arange(4.0)", "arange(5.0)"),
        ('"b": 7', '"b": 70'),
        ('"a+"', '"a*"'),
        ("FAST = 11", "FAST = 10"),
        ("depth: int = 3", "depth: int = 4"),
        ("OPTIONS = Options()", "OPTIONS = Options(4)"),
        ("return 13", "return 130"),
        ("power=5", "power=4"),
        ("shift=6", "shift=7"),
        ("x**power +", "x**power -"),
        ("closing(8)", "closing(80)"),
        ("(8), 9", "(8), 90"),
        ('"q"', '"z"'),
        ("limit = 14", "limit = 140"),
        ("return 15", "return 150"),
        ("+ 16", "+ 160"),
        ("np.abs", "np.exp"),
        ("size=18", "size=19"),
        ("estimator = Mine", "Base.limit = 0\nestimator = Mine"),
    ],
)
def test_an_edit_to_anything_that_is_used_changes_it(old, new):
    assert NOTEBOOK.count(old) == 1
    edited = defined(NOTEBOOK.replace(old, new))["estimator"]
    assert fingerprint(edited).hash != fingerprint(defined()["estimator"]).hash


def test_comments_lines_cells_unused_names_and_use_leave_it_alone():
    first = defined()["estimator"]
    before = fingerprint(first)
    first.value()
    pickled(first)
    moved = "\n\n# a remark\n" + NOTEBOOK.replace("UNUSED = 1", "UNUSED = 2\nvalue = size = open")
    assert before == fingerprint(first) == fingerprint(defined(moved, "cell-7")["estimator"])
    assert {"numpy", "sklearn.base"} <= before.modules


@pytest.mark.slow_fault
def test_it_is_the_same_in_a_process_that_orders_sets_otherwise():
    program = (
        f"from bench._notebook.fingerprint import fingerprint\n"
        f"exec({NOTEBOOK!r}, names := {{'__name__': '__main__'}})\n"
        "print(fingerprint(names['estimator']).hash)"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": "7"}, text=True
    )
    assert printed.strip() == fingerprint(defined()["estimator"]).hash


def test_loading_a_pickle_leaves_the_notebooks_own_class_alive():
    notebook = defined()
    before = notebook["estimator"].value()
    copy = pickle.loads(pickled(notebook["estimator"]))
    notebook["helper"] = lambda: 0
    assert copy.value() == before != notebook["estimator"].value()


def test_what_a_function_imports_when_it_runs_counts_too():
    assert "yaml" in fingerprint(defined("def late():\n    import yaml")["late"]).modules
