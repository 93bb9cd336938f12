"""An accuracy is given beside what chance gives."""

import numpy as np

from classifier import HebbianClassifier
from experiments.datasets.readers.base import RawData
from experiments.prediction import predict_samples
from spiking import SpikingClassifier


def summary(values, labels):
    model = SpikingClassifier(learner=HebbianClassifier(100), engine="analytic").fit([[0], [1]], ["no", "yes"])
    return predict_samples(model, RawData(np.array(values)[:, None], np.array(labels, dtype=object))).summary()


def test_unequal_classes_get_the_balanced_accuracy_however_they_are_spelt():
    said = summary([0] * 9 + [1, 1], ["no"] * 7 + ["NO", "yes", "Yes", ""])
    assert "90.0% (9 of 10); always naming the commonest class gives 80.0%." in said
    assert "Balanced accuracy: 75.0%; chance gives 50.0%." in said


def test_equal_classes_need_none():
    assert summary([0, 0, 0, 1], ["no", "no", "yes", "yes"]).endswith("commonest class gives 50.0%.")
