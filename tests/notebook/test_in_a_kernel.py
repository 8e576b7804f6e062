"""The example notebook in a real kernel."""

import zipfile

import nbformat
import pytest
from nbclient import NotebookClient

from tests.support.needs import ROOT
from tests.support.studies import benchgrid, rows


@pytest.mark.slow_fault
def test_the_example_notebook_runs_and_no_pickle_leaves_the_home(tmp_path):
    notebook = nbformat.read(ROOT / "examples" / "notebook.ipynb", as_version=4)
    messages = []

    class Client(NotebookClient):
        def process_message(self, message, *arguments):
            messages.append(str(message["content"]))
            return super().process_message(message, *arguments)

    Client(notebook, timeout=900, resources={"metadata": {"path": ROOT / "examples"}}).execute()
    *_, first, second, predicted = [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]
    assert any("<progress value=" in message for message in messages)
    assert "mine" in first[-1].data["text/html"]
    assert "Report:" in first[-1].data["text/html"]
    assert any("Computed 5 of 15 jobs." in output.get("text", "") for output in second)
    assert "chance" in predicted[-1].data["text/plain"]
    before, after = rows(
        "SELECT avg(value) FROM scores_history WHERE learner = 'mine' AND metric = 'pr_auc' "
        "GROUP BY run_id ORDER BY run_id"
    )
    assert after > before

    benchgrid("export", "churn-notebook", tmp_path / "export.zip")
    with zipfile.ZipFile(tmp_path / "export.zip") as export:
        contents = [export.read(name) for name in export.namelist() if not name.endswith("/")]
    assert not any(content.startswith(b"\x80") for content in contents)
