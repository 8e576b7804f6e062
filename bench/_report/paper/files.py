"""The folder `paper` beside a report."""

from __future__ import annotations

from bench._analysis.stored import StoredRun
from bench._report.paper.bibliography import Bibliography
from bench._report.paper.protocol import protocol_paragraph
from bench._report.paper.results_table import results_table

_DOCUMENT = r"""% Compile with: pdflatex paper && bibtex paper && pdflatex paper && pdflatex paper
\documentclass[a4paper]{article}
\usepackage[margin=2.5cm]{geometry}
\usepackage{booktabs,graphicx}
\emergencystretch=3em
\begin{document}
\section*{Experiments}
\input{protocol}
\input{table}
\bibliographystyle{unsrt}
\bibliography{references}
\end{document}
"""


def paper_files(stored: StoredRun) -> dict[str, bytes]:
    """Return the table, the protocol, their bibliography and a document of all three, by their paths."""
    if stored.comparison() is None:
        return {}
    bibliography = Bibliography()
    texts = {
        "table.tex": results_table(stored),
        "protocol.tex": protocol_paragraph(stored, bibliography),
        "references.bib": str(bibliography),
        "paper.tex": _DOCUMENT,
    }
    return {f"paper/{name}": text.encode() for name, text in texts.items()}
