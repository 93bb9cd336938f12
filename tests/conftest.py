import os
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from sklearn.datasets import load_digits, load_wine
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import minmax_scale

matplotlib.use("Agg")
settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("HEBBSPIKE_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        missing = f"The public data sets are not in {folder}. The README says how to get them."
        (pytest.fail if os.environ.get("CI") else pytest.skip)(missing)
    return folder


@pytest.fixture(scope="session")
def digits():
    X, y = load_digits(return_X_y=True)
    return X / 16, y


@pytest.fixture(scope="session")
def digits_split(digits):
    return train_test_split(*digits, train_size=200, stratify=digits[1], random_state=0)


@pytest.fixture(scope="session")
def raw_wine():
    return load_wine(return_X_y=True)


@pytest.fixture(scope="session")
def wine(raw_wine):
    return minmax_scale(raw_wine[0]), raw_wine[1]


@pytest.fixture(scope="session")
def pima(shared_data):
    table = pd.read_csv(shared_data / "ripley" / "Pima.tr.csv")
    return table.drop(columns="type").to_numpy(float), table["type"].to_numpy(str)
