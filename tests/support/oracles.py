"""Plain implementations, written from the paper, that share no code with the product."""

import numpy as np
import piqp
from sklearn.datasets import make_blobs

THREE_POINTS = np.array([[-1.0, -1], [2, -1], [-1, 2]]), np.arange(3)


def blobs(seed, classes=3, features=4, samples=40, spread=1.0):
    return make_blobs(samples, features, centers=classes, cluster_std=spread, random_state=seed)


def margins(model, X, y):
    proximities = X @ model.weights_.T - model.biases_
    own = model.prototype_labels_ == np.asarray(y)[:, None]
    return np.where(own, proximities, -np.inf).max(axis=1) - np.where(own, -np.inf, proximities).max(axis=1)


def objective(model, X, y, C):
    slack = np.maximum(0, 1 - margins(model, X, y))
    if np.isinf(C):
        assert slack.max() < 1e-9
    return (model.weights_**2).sum() / 2 + (C * slack.sum() if np.isfinite(C) else 0)


def optimum(X, own, labels, C):
    """The whole quadratic program of eq. 5, by a second solver. Sample k belongs to prototype own[k]."""
    samples, neurons = len(X), len(labels)
    inputs = np.column_stack([X - X.mean(axis=0), -np.ones(samples)])
    slacks = samples if np.isfinite(C) else 0
    rows = []
    for k in range(samples):
        for rival in np.flatnonzero(labels != labels[own[k]]):
            lead = np.zeros((neurons, inputs.shape[1]))
            lead[own[k]], lead[rival] = inputs[k], -inputs[k]
            rows.append(np.append(lead, np.arange(slacks) == k))
    curvature = np.append(np.tile(np.append(np.ones(X.shape[1]), 0), neurons), np.zeros(slacks))
    penalty = np.append(np.zeros(len(curvature) - slacks), np.full(slacks, C))
    solver = piqp.DenseSolver()
    solver.settings.eps_abs = solver.settings.eps_duality_gap_abs = 1e-11
    solver.settings.eps_rel = solver.settings.eps_duality_gap_rel = 1e-10
    lowest = np.where(penalty > 0, 0, -np.inf)
    solver.setup(
        np.asfortranarray(np.diag(curvature)),
        penalty,
        None,
        None,
        np.asfortranarray(rows),
        np.ones(len(rows)),
        None,
        lowest,
    )
    assert solver.solve() == piqp.PIQP_SOLVED
    return solver.result.info.primal_obj


def optimum_for_own_assignment(model, X, y, C):
    own = np.where(model.prototype_labels_ == y[:, None], model.proximities(X), -np.inf).argmax(axis=1)
    return optimum(X, own, model.prototype_labels_, C)


def published_step(weights, biases, labels, X, y, h, sample):
    """κ, δ and ν of eqs. 8 and 9, by the paper's dichotomy."""
    proximities, own = X @ weights.T - biases, labels == y[:, None]
    others = np.arange(len(labels)) != h
    u_other = np.where(own & others, proximities, -np.inf).max(axis=1)
    u = np.where(own, proximities, -np.inf).max(axis=1) - 1
    v = np.where(own, -np.inf, proximities).max(axis=1) + 1
    w, x = proximities[:, h], X[sample]
    c = 2 * (x @ weights[h]) * (X @ x) / (x @ x)

    def bounds(kappa):
        return (v - w + c * kappa)[own[:, h] & (u_other < v - 1e-12)].max(), (u - w + c * kappa)[~own[:, h]].min()

    low, high = 0.0, 0.5
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if np.subtract(*bounds(middle)) <= 1e-13 else (low, middle)
    return low, 2 * low * (x @ weights[h]) / (x @ x), np.mean(bounds(low))
