"""Kernel ridge regression on a sample of centres, with held-out predictions for every row.

The function is linear in the features, with slopes that change with the step ahead, plus a sum of Gaussian kernels at
the centres (the Nyström method). The kernel's metric is a power of the average gradient outer product of a first,
smaller fit. The design is in single precision, and the normal equations in double.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from skrvm_ts._core.kernels.functions import Kernel
from skrvm_ts._core.kernels.named_matrices import make_gram
from skrvm_ts._core.runtime.jit import Array
from skrvm_ts._core.runtime.threads import thread_map

N_FOLDS = 4
RIDGES = np.array([0.06, 0.3, 1.5, 8, 40, 200, 1e3, 1e4])
LINEAR_PRIOR = 0.01  # the prior variance of a slope, where the kernel part's is 1
CAUTION = 3.0  # the gain in log likelihood that each weaker ridge must show: held-out errors are noisy too
GAMMA = 0.5  # over the points' total variance
METRIC_POWER = 0.3  # of the gradients' covariance: 0 would ignore it, and 1 follows its noise
_FARTHEST = 8.0  # standard deviations: a linear part must not be carried far outside its data
_LEAST_SPREAD = 0.1  # features are of order 1, so one that varies less says little
_ROUNDING = 1e-5  # added to the Gram matrix's diagonal, in proportion, to cover its error in single precision
_ROWS_AT_ONCE = 4096
_ENOUGH_TO_JUDGE = 10_000  # held-out rows, for the choice of ridge
_CORNER = 0.15  # mean errors, within which the absolute loss is rounded off
_DESCENT_STEPS = 3


@dataclass(frozen=True)
class KernelBasis:
    """The map from features to the columns of the design. The first feature is the step ahead, from 0 to 1."""

    mean: Array
    spread: Array
    projection: Array  # from standardised features to points, between which the kernel is exp(-distance ** 2)
    centres: Array

    @property
    def n_linear(self) -> int:
        return 2 * len(self.mean) + 1

    def design(self, features: Array) -> Array:
        """A constant, the features, the features times the step, and the kernel at each centre."""
        d = len(self.mean)
        design = np.empty((len(features), self.n_linear + len(self.centres)), np.float32)

        def fill(low: int) -> None:
            part, rows = features[low : low + _ROWS_AT_ONCE], design[low : low + _ROWS_AT_ONCE]
            standard = self.standardise(part)
            rows[:, 0] = 1
            rows[:, 1 : d + 1] = standard
            rows[:, d + 1 : self.n_linear] = standard * _centred_step(part)
            rows[:, self.n_linear :] = self._kernel(standard @ self.projection)

        thread_map(fill, range(0, len(features), _ROWS_AT_ONCE))
        return design

    def standardise(self, features: Array) -> Array:
        return np.clip((features - self.mean) / self.spread, -_FARTHEST, _FARTHEST)

    def penalty(self) -> Array:
        """The inverse of the coefficients' prior covariance."""
        penalty = np.eye(self.n_linear + len(self.centres)) / LINEAR_PRIOR
        penalty[0, 0] = 1
        penalty[self.n_linear :, self.n_linear :] = self._kernel(self.centres) + 1e-3 * np.eye(len(self.centres))
        return penalty

    def learned_metric(self, features: Array, coef: Array) -> Array:
        """A projection that stretches the directions along which a fitted function changes most."""
        d = len(self.mean)
        points = self.standardise(features) @ self.projection
        terms = self._kernel(points) * coef[self.n_linear :]
        gradients = 2 * (terms @ self.centres - terms.sum(axis=1, keepdims=True) * points) @ self.projection.T
        gradients += coef[1 : d + 1] + _centred_step(features) * coef[d + 1 : self.n_linear]
        variances, directions = np.linalg.eigh((gradients.T @ gradients).astype(float))
        return directions * np.maximum(variances / max(variances[-1], 1e-300), 1e-12) ** (METRIC_POWER / 2)

    def _kernel(self, points: Array) -> Array:
        if not len(self.centres):
            return np.empty((len(points), 0), np.float32)
        kernel = Kernel("rbf", 1.0, 3, 0.0, np.zeros(points.shape[1]))
        return make_gram(kernel, points, self.centres, np.float32).block(np.arange(len(points)))


def _centred_step(features: Array) -> Array:
    return 2 * features[:, :1] - 1.2  # its mean is near 0.6, as it is a logarithm


def choose_basis(features: Array, n_centres: int, metric: Array | None = None) -> KernelBasis:
    """A basis whose centres are spread evenly over the rows."""
    d = features.shape[1]
    if not len(features):
        return KernelBasis(np.zeros(d, np.float32), np.full(d, np.inf, np.float32), np.empty((d, 0)), features)
    spread = features.std(axis=0)
    spread = np.where(spread > 1e-4, np.maximum(spread, _LEAST_SPREAD), np.inf).astype(np.float32)
    basis = KernelBasis(features.mean(axis=0), spread, np.eye(d) if metric is None else metric, features[:0])
    sample = basis.standardise(features[:: 1 + len(features) // 1000]) @ basis.projection
    projection = (basis.projection * np.sqrt(GAMMA / max(sample.var(axis=0).sum(), 1e-12))).astype(np.float32)
    chosen = np.linspace(0, len(features) - 1, n_centres).astype(int)
    return replace(basis, projection=projection, centres=basis.standardise(features[chosen]) @ projection)


class Solution(NamedTuple):
    """A fit to all the rows, and what the fits without each fold say."""

    coef: Array
    coef_without_first_fold: Array
    held_out: Array  # each row's prediction by the fit without its fold


class CrossValidatedRidge:
    """Ridge regressions of several targets on one design, whose rows are in order of their folds."""

    def __init__(self, basis: KernelBasis, features: Array, fold: Array, n_independent: float) -> None:
        self.n_independent = max(n_independent, 1.0)
        self.design, self.penalty = basis.design(features), basis.penalty()
        self.folds = [slice(*ends) for ends in pairwise(np.searchsorted(fold, np.arange(N_FOLDS + 1)))]
        threads = None if len(fold) > _ROWS_AT_ONCE else 1
        self.fold_grams = thread_map(_gram, [self.design[rows] for rows in self.folds], threads)
        self.gram = np.sum(self.fold_grams, axis=0)
        self.gram[np.diag_indices_from(self.gram)] *= 1 + _ROUNDING
        self._factors: dict[tuple[float, int | None], tuple[Array, bool]] = {}

    def fit(self, target: Array, absolute: bool = False) -> Solution:
        """Least squares, or least absolute errors, with the ridge that predicts the held-out rows best."""
        target = target.astype(np.float32)
        moments = np.array([target[rows] @ self.design[rows] for rows in self.folds], float)
        total = moments.sum(axis=0)
        ridge = self._choose_ridge(target, total - moments, absolute)
        without_each = [self._solve(ridge, k, total - moments[k]) for k in range(N_FOLDS)]
        coef = np.column_stack([*without_each, self._solve(ridge, None, total)])
        if absolute and len(target):
            coef = self._least_absolute(target, ridge, coef)
        held_out = np.concatenate([self.design[rows] @ coef[:, k].copy() for k, rows in enumerate(self.folds)])
        return Solution(coef[:, -1], coef[:, 0], held_out)

    def _choose_ridge(self, target: Array, moments_without: Array, absolute: bool) -> float:
        """Go down from the strongest ridges for as long as that helps."""
        judges = [k for k, rows in enumerate(self.folds) if rows.start < _ENOUGH_TO_JUDGE]
        best, least = RIDGES[-1], np.inf
        for rank, ridge in enumerate(RIDGES[::-1]):
            loss = 0.0
            for k in judges:
                errors = self.design[self.folds[k]] @ self._solve(ridge, k, moments_without[k]) - target[self.folds[k]]
                loss += np.abs(errors).sum() if absolute else errors @ errors
            loss *= np.exp(CAUTION * rank / self.n_independent)
            if loss > 1.003 * least:
                break
            if loss < least:
                best, least = ridge, loss
        return best

    def _solve(self, ridge: float, without: int | None, right: Array) -> Array:
        if (ridge, without) not in self._factors:
            matrix = self.gram + ridge * self.penalty
            if without is not None:
                matrix -= self.fold_grams[without]
            self._factors[ridge, without] = cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
        return cho_solve(self._factors[ridge, without], right, check_finite=False).astype(np.float32)

    def _least_absolute(self, target: Array, ridge: float, coef: Array) -> Array:
        """Move each column from its least squares to its least absolute errors, by conjugate gradients.

        The least-squares factor is the preconditioner, so a step costs only two passes over the design.
        """
        errors = target[:, None] - self.design @ coef
        size = max(float(np.abs(errors[:, -1]).mean()), 1e-6)
        counted = np.full(errors.shape, size, np.float32)  # in units that give the ridge the strength it had
        for k, rows in enumerate(self.folds):
            counted[rows, k] = 0
        penalty = (ridge * self.penalty).astype(np.float32)
        weights = counted / np.sqrt(errors**2 + (_CORNER * size) ** 2)
        direction, last_newton, last_slope = np.zeros_like(coef), np.zeros_like(coef), np.ones_like(coef[0])
        for _ in range(_DESCENT_STEPS):
            descent = ((weights * errors).T @ self.design).T - penalty @ coef
            newton = self._solve(ridge, None, descent)
            momentum = _dots(descent, newton - last_newton) / last_slope  # Polak and Ribière's
            direction = newton + np.maximum(momentum, 0) * direction
            last_newton, last_slope = newton, _dots(descent, newton) + 1e-30
            change, penalised = self.design @ direction, penalty @ direction
            for _ in range(3):  # the line search, by reweighted least squares
                weighted = weights * change
                curvature = _dots(weighted, change) + _dots(direction, penalised) + 1e-30
                length = (_dots(weighted, errors) - _dots(coef, penalised)) / curvature
                coef = coef + length * direction
                errors -= length * change
                weights = counted / np.sqrt(errors**2 + (_CORNER * size) ** 2)
        return coef


def _gram(design: Array) -> Array:
    """Summed in parts, so that rounding errors cancel."""
    parts = np.array_split(design, 1 + len(design) // (2 * _ROWS_AT_ONCE))
    return np.sum([part.T @ part for part in parts], axis=0, dtype=float)


def _dots(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->j", a, b)
