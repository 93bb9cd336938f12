"""One network on a test sample: its raster, and a slider for τ in Jupyter."""

from __future__ import annotations

from collections.abc import Callable
from io import BytesIO
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.base import clone

from experiments import defaults
from experiments.datasets.dataset import Dataset
from experiments.datasets.notes import describe_model_bounds
from experiments.models import Design, describe_choice
from spiking import LatencyCode, SpikingClassifier
from spiking.timing import milliseconds


def dataset_raster(
    dataset: Dataset,
    sample: int,
    design: Design,
    train_size: int | None = None,
    say: Callable[[list[str]], None] | None = None,
) -> Axes:
    """Split and train as a sweep does, and draw test sample number `sample`. `say` is told what training did."""
    partition = dataset.partition(design.seed, train_size)
    split = dataset.take(partition)
    if not 0 <= sample < len(split.y_test):
        raise ValueError(f"sample must be from 0 to {len(split.y_test) - 1}, got {sample}.")
    if dataset.has_images and design.front_end is not None:
        model = design.for_images(split.X_train, split.y_train, dataset.bounds)
    else:
        design.check_no_front_end()
        split, bounds = dataset.as_inputs(split)
        model = design.for_features(split.X_train, split.y_train, bounds, dataset.window_ms is not None)
    model.fit(split.X_train, split.y_train, groups=dataset.training_groups(partition))
    if say is not None:
        if not dataset.dissimilarities:  # the potentials of support objects saturate by design
            say(describe_model_bounds(model, *split[::2], split.X_test, partition.train, dataset.feature_names))
        say(describe_choice(model))
    ax = model.simulate(split.X_test[[sample]]).plot_raster()
    ax.set_title(f"Test sample of class {split.y_test[sample]}\n{design}", pad=32, parse_math=False)
    return ax


_SIGMAS = (64, 32, 20, 16, 12, 10, 8, 6, 5, 4, 3, 2, 1)


class TauExplorer:
    """Draws a test sample's raster beside the test error at each τ tried so far.

    `model` is trained on one split of `dataset`, with only its code's τ changed. By default it is the latency code
    with the Hebbian rule, which chooses C and the loss inside the calibration set. An ideal network's error is computed
    in closed form, and the raster on the model's engine.
    """

    def __init__(self, dataset: Dataset, model: SpikingClassifier | None = None, *, seed: int = 0) -> None:
        self._model = SpikingClassifier() if model is None else clone(model)
        partition = dataset.partition(seed)
        self.split, self._groups = dataset.take(partition), dataset.training_groups(partition)
        if self._model.front_end is None:
            self.split, bounds = dataset.as_inputs(self.split)
            code = self._model.code or LatencyCode(window=dataset.window_ms or defaults.WINDOW_MS)
            code.set_params(bounds=bounds if code.bounds is None else code.bounds)
            code.set_params(recorded=code.recorded or dataset.window_ms is not None)
            self._model.set_params(code=code.set_params(missing="silent") if dataset.has_missing else code)
        elif self._model.code is None:
            self._model.set_params(code=self._model.front_end.default_parts()[0])
        self.window_ms = milliseconds("window", self._model.get_params()["code__window"])
        self.errors: dict[float, float] = {}
        self._fitted: dict[float, SpikingClassifier] = {}

    def draw(self, tau: Any, sample: int = 0) -> Figure:
        """The figure for this τ, in ms."""
        return self._draw(plt.figure(), milliseconds("tau", tau), sample)

    def widget(self) -> Any:
        """Sliders for τ and the sample, above the figure. Needs ipywidgets."""
        import ipywidgets as widgets

        taus = {f"{self.window_ms / sigma:.3g} ms": self.window_ms / sigma for sigma in _SIGMAS}
        start = self.window_ms / defaults.EXAMPLE_SIGMA
        tau = widgets.SelectionSlider(options=list(taus.items()), value=start, description="τ", continuous_update=False)
        sample = widgets.IntSlider(max=len(self.split.y_test) - 1, description="Sample", continuous_update=False)
        image, message = widgets.Image(format="png", layout={"max_width": "100%"}), widgets.Label()

        def redraw(_: Any = None) -> None:
            picture = BytesIO()
            try:
                self._draw(Figure(), tau.value, sample.value).savefig(picture, format="png", dpi=90)
                message.value = ""
            except ValueError as error:
                message.value = str(error)
            image.value = picture.getvalue()

        for slider in (tau, sample):
            slider.observe(redraw, "value")
        redraw()
        return widgets.VBox([widgets.HBox([tau, sample]), message, image])

    def _trained(self, tau_ms: float) -> SpikingClassifier:
        if tau_ms not in self._fitted:
            X, X_test, y, y_test = self.split
            model = clone(self._model).set_params(code__tau=tau_ms).fit(X, y, groups=self._groups)
            model.set_params(engine="analytic" if model.is_ideal else model.engine)
            self.errors[tau_ms] = float(np.mean(model.predict(X_test) != y_test))
            self._fitted[tau_ms] = model.set_params(engine=self._model.engine)
        return self._fitted[tau_ms]

    def _draw(self, figure: Figure, tau_ms: float, sample: int) -> Figure:
        if not 0 <= sample < len(self.split.y_test):
            raise ValueError(f"sample must be from 0 to {len(self.split.y_test) - 1}, got {sample}.")
        model = self._trained(tau_ms)
        figure.set_size_inches(10.5, 5)
        # Fixed margins, since a layout engine would double the time of a redraw.
        raster, curve = figure.add_axes((0.1, 0.1, 0.51, 0.74)), figure.add_axes((0.77, 0.1, 0.21, 0.74))
        model.simulate(self.split.X_test[[sample]]).plot_raster(ax=raster)
        raster.set_title(f"Test sample {sample}, of class {self.split.y_test[sample]}", pad=32, parse_math=False)
        taus = sorted(self.errors)
        curve.plot(taus, [100 * self.errors[tau] for tau in taus], ".-", color="0.5")
        curve.plot(tau_ms, 100 * self.errors[tau_ms], "o", color="#D55E00")
        curve.set(
            xscale="log", xlabel="τ (ms)", ylabel="Test error (%)", ylim=(0, 115 * max(self.errors.values()) or 1)
        )
        ticks = self.window_ms / np.array([64, 16, 4, 1])
        curve.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
        curve.set_xlim(min(ticks[0], taus[0]) / 1.3, 1.3 * ticks[-1])
        curve.minorticks_off()
        curve.set_title(f"τ = {tau_ms:.3g} ms, σ = {model.code_.sigma_}\n{self.errors[tau_ms]:.1%} test error")
        return figure
