"""All that sets one phase of a model apart from the ideal network, and the clock that this needs."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil, inf

import numpy as np

from classifier.exceptions import TooLargeError
from spiking.codes import PoissonRateCode, SpikeCode
from spiking.noise import Levels
from spiking.timing import FLOOR_TOLERANCE, MOST_BINS

DECISIONS = ("race", "lif")
_STEPS_IN_A_DISTURBED_BIN = 4
# Rounding to the clock then widens a spread by 1%.
_STEPS_IN_A_SPREAD = 2
_STEPS_IN_A_STEPPED_WINDOW = 128
_FIXED_DRAWS = ("dead_inputs", "dead_neurons", "delay_spread")


@dataclass(frozen=True)
class Conditions:
    """Times are in ms. A clock step is τ / `substeps`."""

    code: SpikeCode
    noise: Levels
    seed: int
    dale: bool = False
    lif: bool = False
    equations: str | None = None
    dt: float | None = None

    @property
    def disturbs_spikes(self) -> bool:
        noise = self.noise
        return any((noise.jitter, noise.spike_loss, noise.spurious_rate, noise.dead_inputs, noise.delay_spread))

    @property
    def changes_values(self) -> bool:
        """Whether a neuron hears anything but what the code's spikes carry."""
        return self.disturbs_spikes or self.lif or bool(self.noise.leak_time)

    @property
    def is_ideal(self) -> bool:
        controls = (self.dale, self.lif, self.equations, self.dt, isinstance(self.code, PoissonRateCode))
        return not any((*self.noise, *controls))

    @property
    def without_closed_form(self) -> list[str]:
        """The settings in use that only a simulation can follow."""
        stepped = {"membrane_noise": self.noise.membrane_noise, "decision='lif'": self.lif, "equations": self.equations}
        return [name for name, on in stepped.items() if on]

    @property
    def substeps(self) -> int:
        noise, tau = self.noise, self.code.tau_ms_
        spread = min(noise.jitter or inf, noise.delay_spread or inf)
        if self.dt is not None and self.dt > spread:
            raise ValueError(f"dt ({self.dt:g} ms) would round away a jitter or delay_spread of {spread:g} ms.")
        dt = tau
        if spread < inf or noise.spurious_rate:
            dt = min(tau / _STEPS_IN_A_DISTURBED_BIN, spread / _STEPS_IN_A_SPREAD)
        if noise.membrane_noise or self.lif or self.equations:
            dt = min(dt, self.window_ms / _STEPS_IN_A_STEPPED_WINDOW)
        substeps = max(1, ceil(tau / (self.dt or dt) - FLOOR_TOLERANCE))
        if substeps * self.code.sigma_ > MOST_BINS:
            raise TooLargeError(
                f"A clock step of {tau / substeps:.3g} ms makes {substeps * self.code.sigma_:,} steps of a window; the "
                f"limit is {MOST_BINS:,}. Use a larger dt, jitter or delay_spread."
            )
        return substeps

    @property
    def step_ms(self) -> float:
        return self.code.tau_ms_ / self.substeps

    @property
    def window_ms(self) -> float:
        return self.code.sigma_ * self.code.tau_ms_

    @property
    def window_steps(self) -> int:
        return self.code.sigma_ * self.substeps

    @property
    def leak(self) -> float:
        """The clock step over the membrane time constant. Without leak it is tiny, so that one formula serves."""
        return self.step_ms / (self.noise.leak_time or (self.window_ms if self.lif else 1e100))

    @property
    def delay_reach(self) -> float:
        """How far a synapse's delay can be from the mean, in clock steps."""
        return 3**0.5 * self.noise.delay_spread / self.step_ms

    @property
    def populations(self) -> int:
        """Under Dale's law each input has an excitatory neuron and an inhibitory one."""
        return 2 if self.dale else 1

    def fixed_draws(self, kind: str, *shape: int) -> np.ndarray:
        """Uniform numbers that belong to the network: the same in each trial, in training and in testing."""
        return np.random.default_rng([self.seed, _FIXED_DRAWS.index(kind)]).random(shape)
