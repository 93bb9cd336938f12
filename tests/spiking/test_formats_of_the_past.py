"""Files that earlier releases wrote still open, and mean the same."""

import json
import re
from inspect import isabstract
from pathlib import Path

import numpy as np
import pytest
from format_cases import QUESTIONS, inputs, length_difference, new_samples

from spiking import load
from spiking.manifest import storable_classes

FOLDER = Path(__file__).parents[1] / "formats" / "1"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


@pytest.mark.parametrize(
    ("name", "samples"), [("table", "table"), ("vectors", "vectors"), ("objects", "vectors"), ("images", "images")]
)
def test_a_model_of_format_1_decides_as_it_did_when_saved(name, samples):
    expected = json.loads((FOLDER / "expected.json").read_text())[name]
    simulation = load(FOLDER / f"{name}.npz").simulate(inputs()[samples][0])
    assert simulation.labels.tolist() == expected["labels"]
    np.testing.assert_allclose(simulation.decision_times_ms, expected["decision_times_ms"], atol=1e-5)


def test_a_model_of_format_1_goes_on_learning():
    table = inputs()["table"][0][:2].assign(mass=1.0, site="bay")
    model = load(FOLDER / "table.npz").partial_fit(table, ["new", "new"])
    assert model.classes_.tolist() == ["a", "b", "c", "new"]
    assert len(model.learner_.calibration_) == 11


@pytest.mark.parametrize("name", ANSWERS)
def test_a_stored_model_answers_as_it_did_when_saved(name):
    model = load(FOLDER / f"{name}.npz", metric=length_difference if name == "metric" else None)
    samples = new_samples(ANSWERS[name]["samples"])
    for question in ANSWERS[name].keys() - {"samples"}:
        answer, expected = QUESTIONS[question](model, samples), ANSWERS[name][question]
        if question == "labels":
            assert answer.tolist() == expected
        else:
            np.testing.assert_allclose(answer, expected, atol=1e-5)


def test_every_storable_class_is_in_a_fixture():
    stored = set()
    for path in FOLDER.glob("*.npz"):
        with np.load(path) as archive:
            stored.update(re.findall(r'"type": "([A-Z]\w+)"', archive["manifest"].item().decode()))
    assert stored == {name for name, kind in storable_classes().items() if not isabstract(kind)}
