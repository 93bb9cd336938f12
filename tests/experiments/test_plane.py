import numpy as np
import oracles
import pandas as pd
import pytest
from matplotlib.backend_bases import MouseEvent
from scipy.spatial.distance import pdist, squareform
from sklearn.neighbors import KNeighborsClassifier
from typer.testing import CliRunner

from classifier import enclosing_radius
from experiments.cli import app
from experiments.plane.editor import PlaneEditor
from experiments.plane.figure import plot_frontiers
from experiments.plane.models import LINEAR, QUADRATIC, RAW, SVM, draw_points, fit_models
from experiments.reproductions import plane


def test_the_command_reports_what_independent_calculations_give(tmp_path, monkeypatch):
    monkeypatch.setattr(plane, "DRAWS", 3)
    result = CliRunner().invoke(app, ["reproduce", "plane", "--out", str(tmp_path)], catch_exceptions=False)
    assert "paper Yg" in result.output
    assert (tmp_path / "plane.png").stat().st_size > 0
    table, points = pd.read_csv(tmp_path / "plane.csv", index_col="model"), pd.read_csv(tmp_path / "points.csv")
    X, y = points[["x", "y"]].to_numpy(), pd.factorize(points["label"])[0]
    squared_radius = enclosing_radius(X) ** 2

    closest = squareform(pdist(X, "sqeuclidean"))[y[:, None] != y].min()
    raw = squared_radius * 45**2 * 44 / 2 * np.square(2 * (X - X.mean(axis=0)) / closest).sum()
    assert table.loc[RAW, "yg"] == pytest.approx(raw)
    optimum = squared_radius * 9 * 2 * oracles.optimum(X, y, np.arange(3), np.inf)
    assert table.loc["Exact optimum, linear", "yg"] == pytest.approx(optimum, rel=1e-4)
    assert optimum * (1 - 1e-4) <= table.loc[LINEAR, "yg"] < raw
    assert table.loc[[LINEAR, QUADRATIC], "paper_yg"].tolist() == [35, 28]

    yg = pd.read_csv(tmp_path / "draws.csv").set_index(["model", "seed"])["yg"]
    assert table.loc[QUADRATIC, "median_yg"] == pytest.approx(np.median(yg[QUADRATIC]))
    assert f"as in the paper, on {(yg[QUADRATIC] < yg[LINEAR]).sum()} of 3" in result.output


def test_the_raw_panel_has_a_prototype_on_each_point_and_the_nearest_neighbours_regions():
    X, y = draw_points(1)
    ax = plot_frontiers(fit_models(X, y)[RAW], X, y)
    *classes, prototypes = ax.collections[-4:]
    np.testing.assert_allclose(prototypes.get_offsets(), X)
    image = ax.images[0].get_array()
    cells = np.random.default_rng(0).integers(len(image), size=(200, 2))
    nearest = KNeighborsClassifier(1).fit(X, y).predict((cells + 0.5) * 400 / len(image))
    # Whatever its tint, a colour lies in one direction from white.
    inks = 1 - np.array([points.get_facecolor()[0, :3] for points in classes])[nearest]
    tints = (1 - image[cells[:, 1], cells[:, 0]]) / inks
    np.testing.assert_allclose(np.ptp(tints, axis=1), 0, atol=1e-6)


def test_clicks_move_the_frontiers():
    editor = PlaneEditor()
    tool, row, canvas = editor.widget().children
    reset, status = row.children
    canvas.draw()

    def click(x, y):
        position = editor.figure.axes[1].transData.transform((x, y))
        canvas.callbacks.process("button_press_event", MouseEvent("button_press_event", canvas, *position, button=1))

    def verdicts():
        return {model.predict([[30, 30]])[0] for name, model in editor.models.items() if name != SVM}

    before = np.array(editor.figure.axes[1].images[0].get_array())
    assert verdicts() == {1}
    tool.label = "Add C"
    click(30, 30)
    assert verdicts() == {2}
    assert status.value.startswith("46 points")
    assert (editor.figure.axes[1].images[0].get_array() != before).any()

    tool.label = "Remove"
    click(-30, 30)
    click(390, 390)
    assert status.value.startswith("Not changed. There is no point")
    click(33, 28)
    np.testing.assert_array_equal(editor.figure.axes[1].images[0].get_array(), before)
    editor.remove(*editor.X[0])
    assert status.value.startswith("44 points")
    reset.click()
    np.testing.assert_array_equal(editor.X, draw_points()[0])


def test_a_refused_change_leaves_the_editor_as_it_was(monkeypatch):
    monkeypatch.setattr("experiments.plane.editor.draw_points", lambda _: (np.eye(2) * 9, np.array([0, 2])))
    editor = PlaneEditor()
    models = editor.models
    for change, arguments, cause in [
        (editor.add, (9, 0, "B"), "identical inputs"),
        (editor.add, (500, 0, "B"), "off the canvas"),
        (editor.add, (5, 5, "D"), "label must be"),
        (editor.remove, (9, 0), "two classes"),
    ]:
        with pytest.raises(ValueError, match=cause):
            change(*arguments)
    assert editor.models is models
    assert editor.status() == "2 points. Pairs of different classes within 16 pixels: 1."
