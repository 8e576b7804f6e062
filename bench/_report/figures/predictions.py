"""The ROC, precision-recall and calibration curves of one data set's leaders."""

from __future__ import annotations

from bench._analysis.names import Row, label
from bench._report.figures.canvas import GREY, Canvas, framed, series_look, short
from bench._wording import shortened

_PANELS = {
    "roc": ("ROC", "false positive rate", "true positive rate"),
    "precision_recall": ("Precision and recall", "recall", "precision"),
    "calibration": ("Calibration", "stated probability", "observed share"),
}
_WIDTH, _HEIGHT, _SIDE = 9.6, 2.85, 1.85


def curves(title: str, rows: list[Row]) -> Canvas:
    canvas, first = framed(_WIDTH, _HEIGHT, left=0.55, bottom=0.45, right=_WIDTH - 0.55 - _SIDE, top=0.55)
    box = first.get_position()
    panels = [first, *(canvas.add_axes(box.translated(place * 2.5 / _WIDTH, 0)) for place in (1, 2))]
    names, share = list(dict.fromkeys(map(label, rows))), rows[0]["positive_share"]
    for axes, (curve, (heading, across, up)) in zip(panels, _PANELS.items(), strict=True):
        chance = [share, share] if curve == "precision_recall" else [0, 1]
        axes.plot([0, 1], chance, "--", color=GREY, linewidth=0.8)
        for row in rows:
            if row["curve"] == curve:
                look = series_look(names.index(label(row)))
                look["markersize"] = 3 if curve == "calibration" else 0
                style = "steps-pre" if curve == "precision_recall" else "default"
                axes.plot(row["x"], row["y"], linewidth=1.2, drawstyle=style, **look)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=across, ylabel=up)
        axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        axes.set_yticks([0, 0.5, 1], ["0", "0.5", "1"])
        axes.text(0, 1.04, heading, transform=axes.transAxes)
    panels[-1].legend(
        panels[-1].lines[1:], shortened(names, 24), loc="upper left", bbox_to_anchor=(1.03, 1.04)
    )
    positive = rows[0]["positive"]
    about = "each class against the rest, pooled" if positive is None else f"class {short(positive)}"
    canvas.text(0.01, 1 - 0.2 / _HEIGHT, f"{title}: {about}", fontsize=10.5)
    return canvas
