import numpy as np

from classifier import LocalWhitener


def test_features_in_very_different_units_count_alike(wine):
    X, y = wine
    mixed = X * 3.0 ** np.arange(13)
    np.testing.assert_allclose(LocalWhitener().fit_transform(mixed, y), LocalWhitener().fit_transform(X, y), atol=1e-9)
