"""Duin's eq. 2.5, the support vector dual, for any matrix of potentials.

Weights β on the potentials K are priced at βᵀ(|K| + νI)β, where |K| = (KᵀK)^½ and ν = ½‖K − |K|‖₂, which for a
symmetric K is the size of its most negative eigenvalue. For a positive semi-definite K that is the support vector
machine. For any other it is still convex, and ν keeps it from fitting structure as faint as K's own defect. K itself
is never altered, so a training object and a test object with the same distances get the same answer.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from classifier.dual_programme import DualProgramme
from classifier.errors import NotSeparableError
from classifier.hebbian import HebbianClassifier
from classifier.margins import Floats, Integers, Prototypes

ProgrammeSolver = HebbianClassifier | DualProgramme

_EPSILON = float(np.finfo(np.float64).eps)
# How much cheaper it is to keep to the exact weights than to depart from them. Chosen on MNIST.
_TRUST = 3.0


class Spectrum(NamedTuple):
    """A positive semi-definite matrix, without the directions in which it is zero but for rounding."""

    vectors: Floats
    values: Floats

    @classmethod
    def of_modulus(cls, K: Floats) -> Spectrum:
        """That of |K|."""
        _, values, vectors = np.linalg.svd(K, hermitian=np.array_equal(K, K.T))
        kept = values > len(K) * _EPSILON * values[0]
        kept[0] = True
        return cls(vectors[kept].T, np.where(values[kept] > 0, values[kept], 1.0))

    def among(self, rows: Integers) -> Spectrum:
        """That of the submatrix with these rows and columns."""
        root = self.vectors[rows] * np.sqrt(self.values)
        return self.of_modulus(root @ root.T)

    def basis(self, ridge: float = 0.0) -> Floats:
        """B such that the price of the weights β = Ba, under this matrix plus `ridge`·I, is ‖a‖²."""
        return self.vectors / np.sqrt(self.values + ridge)

    def defect(self, K: Floats) -> float:
        """ν, if this is the spectrum of |K|."""
        difference = K - (self.vectors * self.values) @ self.vectors.T
        return float(np.linalg.svd(difference, compute_uv=False, hermitian=np.array_equal(K, K.T))[0]) / 2


def learn_in_basis(learner: ProgrammeSolver, inputs: Floats, y: Integers, basis: Floats) -> Prototypes:
    """Fit `learner` to the inputs as seen through `basis`, and return its weights on the inputs themselves."""
    found = learner.fit(inputs @ basis, y).prototypes_
    return Prototypes(found.weights @ basis.T, found.biases, found.classes)


def solve_support_programme(K: Floats, y: Integers, learner: ProgrammeSolver) -> tuple[Integers, Prototypes]:
    """The support objects, and the weights on their potentials. `learner` is left as its last fit leaves it.

    The objects with a multiplier carry the whole solution only if K is positive semi-definite. So the programme
    is solved again with weights on those alone, taking in any further object that then gets a multiplier.
    """
    spectrum = Spectrum.of_modulus(K)
    ridge = spectrum.defect(K)
    learn_in_basis(learner, K, y, spectrum.basis(ridge))
    support = np.flatnonzero(learner.dual_coef_.any(axis=1))
    while True:
        try:
            prototypes = learn_in_basis(learner, K[:, support], y, spectrum.among(support).basis(ridge))
        except NotSeparableError:
            # A hard margin that all the potentials can meet, and these few cannot.
            return np.arange(len(y)), learn_in_basis(learner, K, y, spectrum.basis(ridge))
        wider = np.union1d(support, np.flatnonzero(learner.dual_coef_.any(axis=1)))
        if len(wider) == len(support):
            return support, prototypes
        support = wider


def basis_for_coarse_potentials(among_support: Floats, exact_weights: Floats) -> Floats:
    """A basis in which to learn weights for potentials that have been rounded.

    There are about as many weights as training objects, so eq. 2.5 alone would learn the rounding errors by heart.
    Here every weight has a further price, as if each potential were noisy, and mixing the exact weights is cheap.
    """
    spectrum = Spectrum.of_modulus(among_support)
    projected = exact_weights @ spectrum.vectors * np.sqrt(spectrum.values)
    mixtures = exact_weights.T @ Spectrum.of_modulus(projected @ projected.T).basis()
    return np.hstack([spectrum.basis(ridge=float(spectrum.values.mean())), _TRUST * mixtures])
