"""The one solver: it sends each problem to `batch` first, and what is left to the rounds of `smo`."""

import math

import numpy as np

from skrvm_ts._core.kernels.cache import evaluated
from skrvm_ts._core.kernels.matrices import COSTLY, Gram
from skrvm_ts._core.runtime.jit import Array
from skrvm_ts._core.runtime.threads import check_cancelled
from skrvm_ts._core.svm.batch import solve_batch
from skrvm_ts._core.svm.problems import (
    APPLIED,
    LOWER,
    MOSTLY_FREE,
    RESIDUAL,
    UPPER,
    Limits,
    Problems,
    Progress,
    cold_start,
    warm_start,
)
from skrvm_ts._core.svm.smo import Precisions, Rounds

_SMALL = 512  # rows, up to which a costly matrix is evaluated whole
_SMALL_FOR_FUNCTION = 2500  # and a user's function, whose half in a few calls takes less than scattered rows in many
_TOY = 200  # rows, up to which single precision gains nothing, and a worked example should come out in round numbers
_LEAST_SINGLE_TOL = 1e-4  # in a single, a residual the size of y is good to about a hundredth of this
_LARGEST_SINGLE = 1e9  # of y, so that the profit of a step cannot overflow
_CROWDED = 100  # vectors, from which a matrix that is reused is better kept by the rounds than evaluated again
_MANY = 8  # problems, from which a batch in double precision is faster than rounds for each
_ROWS_A_RANK, _REGRESSION_ROWS_A_RANK = 20, 8  # from which C is raised in stages; few rows of classes can be separated
_EASY_STEPS = 300  # and one for two variables: what a batch may take before those stages are the faster way
_DUST = 1e-11  # of the largest coefficient: the rounding that many thousand steps leave in a sum
_HARD = 1e10  # with no bound, a coefficient that reaches this many times y / K means that there is no solution


class NoHardMargin(Exception):
    """C is infinite, and the constraints cannot be met."""


def choose_precisions(gram: Gram, tol: float, largest_target: float) -> Precisions:
    if gram.shape[0] <= _TOY or tol < _LEAST_SINGLE_TOL or largest_target > _LARGEST_SINGLE:
        return Precisions(gram, gram, np.float64)
    rough = gram.in_single()
    return Precisions(gram, rough, np.float64 if rough is gram and gram.compiled else np.float32)


def held_whole(grams: Precisions) -> Precisions:
    """The same, with the matrix that the solver works on in memory."""
    rough = evaluated(grams.rough)
    return Precisions(rough if grams.rough is grams.exact else grams.exact, rough, grams.dtype)


class Solver:
    """Solves problems on one square matrix, for one thread. If it is `reused`, it keeps every row that it can."""

    def __init__(self, grams: Precisions, cache_bytes: float, reused: bool = False) -> None:
        n, cost = grams.rough.shape[0], grams.rough.cost
        small = (
            n <= _SMALL_FOR_FUNCTION and 8 * n * n <= cache_bytes if math.isinf(cost) else cost > COSTLY and n <= _SMALL
        )
        self.grams = held_whole(grams) if small else grams
        self._cache_bytes, self._reused = cache_bytes, reused
        self._rounds: Rounds | None = None

    def solve(self, problems: Problems, limits: Limits, start: Progress | None = None) -> Progress:
        """Solve, from a given start if there is one. With an infinite C, the result has the C that stood in."""
        hard = math.isinf(problems.C)
        if hard:
            problems = problems._replace(C=_HARD * np.abs(problems.y).max() / _diagonal(self.grams.exact).max() or 1.0)
        progress = cold_start(problems) if hard or start is None else start
        size = 0.0 if start is None else np.abs(start.coef).max()
        self._advance(problems, progress, limits, hard, cold=start is None)
        if start is not None and _sweep_dust(problems, progress, size):
            self._advance(problems, progress, limits, hard, cold=False)
        if start is not None and _hangs_on_rounding(problems, progress):
            return self.solve(problems, limits)
        if hard and (~progress.free & (progress.coef != 0)).any():
            raise NoHardMargin
        return progress

    def _advance(self, problems: Problems, progress: Progress, limits: Limits, hard: bool, cold: bool) -> None:
        self._try_batches(problems, progress, limits)
        for p in np.flatnonzero(progress.unfinished(limits.tol)).tolist():
            if progress.n_iter[p] != limits.max_iter or math.isinf(progress.gap[p]):
                self._finish(problems, progress, p, limits, hard, cold)

    def _try_batches(self, problems: Problems, progress: Progress, limits: Limits) -> None:
        check_cancelled()
        rough = self.grams.rough
        # One row at a time, costly values are slow. And if the rounds have had to take over, they hold the rows now.
        if (rough.cost > COSTLY and problems.largest > _SMALL) or self._holds(problems.rows[problems.span(0)]):
            return
        if self._reused and len(problems.splits) == 1 and np.count_nonzero(progress.state[APPLIED]) > _CROWDED:
            return
        if (source := rough.source()) is None:
            return
        if limits.max_iter < 0 and problems.largest >= _ROWS_A_RANK * rough.rank:  # see `_lower_costs`
            limits = limits._replace(max_iter=_EASY_STEPS + problems.largest // 2)
        solve_batch(source, problems, progress, np.arange(len(problems.splits)), limits, self.grams.dtype)
        if len(problems.splits) < _MANY or self.grams.dtype is np.float64:
            return
        rounded = ~(progress.rounding < limits.tol / 4)
        if rounded.sum() >= _MANY and (source := self.grams.exact.source()):
            again = problems.each_variable(rounded)
            progress.state[APPLIED, again], progress.state[RESIDUAL, again] = 0.0, problems.y[again]
            progress.rounding[rounded], progress.gap[rounded] = 0.0, np.inf
            solve_batch(source, problems, progress, np.flatnonzero(rounded), limits, np.float64)

    def _holds(self, rows: Array) -> bool:
        return self._rounds is not None and np.array_equal(self._rounds.rows, rows)

    def _finish(self, problems: Problems, progress: Progress, p: int, limits: Limits, hard: bool, cold: bool) -> None:
        problem, own = problems.one(p), problems.span(p)
        if self._rounds is None or not self._holds(problem.rows):
            self._rounds = None  # so that the next takes its memory
            self._rounds = Rounds(self.grams, problem.rows, self._cache_bytes, self._reused)
        result = Progress.at(progress.state[:, own].copy(), problem.C, progress.rounding[p : p + 1].copy())
        spent = progress.n_iter[p]
        if cold and not hard and limits.max_iter < 0 and (path := _lower_costs(self._rounds.grams.exact, problem)):
            result, steps = _follow(self._rounds, problem, path, limits)
            spent += steps
        result.n_iter[0] = spent
        self._rounds.solve(problem, result, limits, hard)
        progress.state[:, own], progress.thresholds[p] = result.state, result.thresholds[0]
        progress.gap[p], progress.rounding[p], progress.n_iter[p] = result.gap[0], result.rounding[0], result.n_iter[0]


def _sweep_dust(problems: Problems, progress: Progress, size: float) -> bool:
    """Put variables that are off zero or a bound only by the rounding of coefficients of this size there.

    If no other variable is free, any intercept within a range is optimal, and LIBSVM's is the middle. A variable that
    seems free would pin it to one end. Returns whether there were any, whose problems then need a new threshold.
    """
    coef, state = progress.coef, progress.state
    bound = np.where(coef > 0, state[UPPER], state[LOWER])
    nearest = np.where(np.abs(coef) < np.abs(bound) / 2, 0.0, bound)
    dust = (coef != nearest) & (np.abs(coef - nearest) < _DUST * size)
    if not dust.any():
        return False
    coef[dust] = nearest[dust]
    progress.gap[np.searchsorted(problems.starts, np.flatnonzero(dust), "right") - 1] = np.inf
    return True


def _hangs_on_rounding(problems: Problems, progress: Progress) -> bool:
    """Whether some problem has weights and no free variable, so that only a cold start finds LIBSVM's intercept.

    Balanced weights add up alike in each class but for rounding, and that leaves LIBSVM one variable that seems free.
    """
    if not np.ptp(problems.upper - problems.lower):
        return False
    return not np.logical_or.reduceat(progress.free, problems.starts[:-1]).all()


def _lower_costs(gram: Gram, problem: Problems) -> list[float]:
    """The values of C to solve for on the way.

    With many rows for the rank, nearly every variable ends at a bound, and walks there in a number of steps that grows
    with C. So C starts where one step gets there, and rises tenfold at a time, carrying them along.
    """
    regression = problem.lower[0] < 0 < problem.upper[0] or len(problem.y) > gram.shape[0]
    if gram.shape[0] < max((_REGRESSION_ROWS_A_RANK if regression else _ROWS_A_RANK) * gram.rank, 256) or not np.ptp(
        problem.y
    ):
        return []
    strides = np.clip(6 * problem.C * _diagonal(gram).mean() / np.ptp(problem.y), 1, 1e12)
    return [problem.C / 10.0**k for k in range(round(math.log10(strides)), 0, -1)]


def _follow(rounds: Rounds, problem: Problems, costs: list[float], limits: Limits) -> tuple[Progress, int]:
    """Solve roughly for each cost in turn. Returns a start for the problem itself, and the steps taken."""
    rough, spent = limits._replace(tol=max(limits.tol, 0.01 * np.ptp(problem.y))), 0
    progress = cold_start(problem._replace(C=costs[0]))
    for C in costs:
        if C != progress.C:
            progress = warm_start(problem._replace(C=C), progress)
        rounds.solve(problem._replace(C=C), progress, rough)
        spent += progress.n_iter[0]
        if progress.share_free >= MOSTLY_FREE:
            break
    return warm_start(problem, progress), spent


def _diagonal(gram: Gram) -> Array:
    """The sizes of a sample of K's diagonal, or 1 if they are all zero."""
    sample = np.arange(0, gram.shape[0], 1 + gram.shape[0] // 64)
    sizes = np.abs(gram.block(sample, sample).diagonal())
    return sizes if sizes.any() else np.ones(1)
