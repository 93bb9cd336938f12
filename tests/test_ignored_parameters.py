import pytest
from sklearn.datasets import load_iris

from classifier import KappaNuClassifier, NearestObjectClassifier, SupportObjectClassifier
from spiking import SpikeNetFrontEnd, SpikingClassifier

X, y = (rows[::13] for rows in load_iris(return_X_y=True))


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (KappaNuClassifier(step="joint", schedule="cyclic"), "schedule='cyclic' would have no effect"),
        (KappaNuClassifier(step="joint", tol=0.1), "tol=0.1 would have no effect"),
        (SupportObjectClassifier("euclidean", method="search", C=1), "C=1 would have no effect"),
        (SupportObjectClassifier("euclidean", method="search", C=-1), "C must be"),
        (SupportObjectClassifier("euclidean", method="exact", tol=0.1), "tol=0.1 would have no effect"),
        (NearestObjectClassifier("euclidean", condensed="no"), "condensed must be"),
        (NearestObjectClassifier("euclidean", random_state="a"), "seed"),
        (SpikingClassifier(preprocessing="scale"), "preprocessing must be"),
        (SpikeNetFrontEnd("classic", detail_gain=0.5), "detail_gain=0.5 would have no effect"),
        (SpikeNetFrontEnd(progress="no"), "progress must be"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_value_that_would_be_ignored_is_refused(estimator, cause):
    with pytest.raises(ValueError, match=cause):
        estimator.fit(X.reshape(-1, 2, 2) if isinstance(estimator, SpikeNetFrontEnd) else X, y)


def test_the_penalty_of_a_search_is_accepted_only_where_spikes_use_it():
    learners = (SupportObjectClassifier("euclidean", method="search", C=C) for C in (1e-3, 100))
    soft, hard = (SpikingClassifier(learner=learner).fit(X, y) for learner in learners)
    assert soft.spec_.prototypes.criterion < hard.spec_.prototypes.criterion / 10
    with pytest.raises(ValueError, match="C=100 would have no effect"):
        hard.set_params(train_on="unquantised").fit(X, y)
