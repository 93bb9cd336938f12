"""The control for the single-spike codes: values as the rates of Poisson neurons."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from classifier.arrays import Floats, Integers, Samples
from classifier.exceptions import TooLargeError
from classifier.validation import all_or_nothing, check_count, check_positive
from spiking.codes import SpikeCode, mean_of_rows
from spiking.draws import generators, trial_seeds
from spiking.levels import latency_bins
from spiking.spike_bins import SILENT, Bins, spike_counts, spike_list

MOST_SPIKES_A_SAMPLE = 1_000_000


class PoissonRateCode(SpikeCode):
    """The stronger the value, the more spikes. See `SpikeCode` for the shared parameters.

    A value x in [0, 1] fires a Poisson number of spikes of mean gx, in random bins. Each carries 1/g, so `transform`
    is x on average, and can exceed 1.

    Parameters
    ----------
    spike_budget : float or None
        The mean number of spikes a sample in `fit`. By default, that of a `LatencyCode` with the same settings.
    random_state : int

    Attributes
    ----------
    spike_budget_ : float
    gain_ : float
        g.
    """

    def __init__(
        self,
        tau: Any = 1.0,
        window: Any = 16.0,
        *,
        bounds: Any = None,
        n_earliest: int | None = None,
        receptive_fields: int | None = None,
        missing: str = "error",
        spike_budget: float | None = None,
        random_state: int = 0,
        recorded: bool = False,
    ) -> None:
        super().__init__(
            tau, window, bounds=bounds, n_earliest=n_earliest, receptive_fields=receptive_fields, missing=missing,
            recorded=recorded,
        )  # fmt: skip
        self.spike_budget = spike_budget
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Check the settings, and learn the bounds and the gain."""
        super().fit(X, y, sample_weight)
        check_count("random_state", self.random_state, least=0)
        if self.spike_budget is None:
            budget = mean_of_rows(spike_counts(self._coded(X, self._bins, SILENT)), sample_weight)
        else:
            budget = check_positive("spike_budget", self.spike_budget)
        if budget > MOST_SPIKES_A_SAMPLE:
            raise TooLargeError(f"spike_budget is {budget:,.0f} spikes; the limit is {MOST_SPIKES_A_SAMPLE:,}.")
        self.spike_budget_ = budget
        self.gain_ = budget / (mean_of_rows(self._rates(X).sum(axis=1), sample_weight) or 1.0) or 1.0
        return self

    def encode(self, X: ArrayLike, draw: int = 0) -> Bins:
        """Each input neuron's *number* of spikes, or −1 if it is silent. The network draws their times."""
        strengths = self._rates(X)
        counts = sp.csr_array(strengths)
        seeds = trial_seeds(counts.shape[0], *spike_list(counts), self.random_state, draw)
        rows = zip(generators(seeds), np.split(self.gain_ * counts.data, counts.indptr[1:-1]), strict=True)
        counts.data = np.concatenate([rng.poisson(means) for rng, means in rows])
        counts.eliminate_zeros()
        if sp.issparse(strengths):
            return counts
        dense = counts.toarray()
        return np.where(dense > 0, dense, SILENT)

    def is_lossless(self, X: ArrayLike) -> bool:
        """Never: a count is random."""
        return False

    def _rates(self, X: ArrayLike) -> Samples:
        """In units of the gain. Unlike `unquantised`, they come from recorded times only as τ has rounded them."""
        return self._coded(X, self._unquantised, 0.0)

    def _bins(self, strengths: Floats) -> Integers:
        """Those of the latency code, which sets the budget."""
        return latency_bins(strengths, self.sigma_)

    def _unquantised(self, strengths: Floats) -> Floats:
        return strengths

    def _carried(self, bins: Integers) -> Floats:
        return np.maximum(bins, 0) / self.gain_
