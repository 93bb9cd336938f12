import numpy as np

from classifier import LocalWhitener


def test_the_units_of_the_features_do_not_matter(wine, raw_wine):
    np.testing.assert_allclose(
        LocalWhitener().fit_transform(*raw_wine), LocalWhitener().fit_transform(*wine), atol=1e-9
    )
