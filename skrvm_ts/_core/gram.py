"""Kernel matrices that are never held whole. Solvers ask for a block, or for a product with some rows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from . import tiles
from .jit import Array, compiled
from .kernels import Kernel
from .memory import aligned
from .simd import WIDTH, padded
from .threads import in_pieces, thread_map

_CHUNK = 2**18  # entries in a temporary block
_EXP_COST = 16  # multiply-adds
_WIDE = 100  # features
_FAR = 1e7  # a squared distance from the origin, in widths, at which inner products lose the ninth digit


class Gram(ABC):
    """K[i, j] = k(left[i], right[j]). Rows and columns are arrays of indices; `columns=None` means all."""

    shape: tuple[int, int]
    rank = math.inf  # at most
    worth_caching = True
    max_threads: int | None = None

    @abstractmethod
    def block(self, rows: Array, columns: Array | None = None) -> Array:
        """K[rows][:, columns]."""

    @abstractmethod
    def take(self, rows: Array, columns: Array) -> "Gram":
        """The same block, not yet evaluated."""

    def dot(self, weights: Array, rows: Array, columns: Array | None = None, square_last: bool = False) -> Array:
        """weights @ K[rows][:, columns]. With `square_last`, the last row of weights meets K squared instead."""
        out = np.zeros((len(weights), self._width(columns)))
        height = max(1, _CHUNK // max(1, out.shape[1]))
        plain = len(weights) - square_last
        for top in range(0, len(rows), height):
            values = self.block(rows[top : top + height], columns)
            out[:plain] += weights[:plain, top : top + height] @ values
            if square_last:
                out[-1] += weights[-1, top : top + height] @ (values * values)
        return out

    def _width(self, columns: Array | None) -> int:
        return self.shape[1] if columns is None else len(columns)


class DenseGram(Gram):
    """A built-in kernel on dense points."""

    def __init__(self, code: tuple[int, int], left: Array, right: Array) -> None:
        self.code, self.left, self.right = code, left, right
        self.shape = len(left), len(right)
        self._linear = code == (tiles.POWER, 1)
        self.rank = left.shape[1] if self._linear else math.inf
        self._cost = left.shape[1] + _EXP_COST
        # With few features computing is as fast as reading, and few rows are solved in one block.
        self.worth_caching = not self._linear and left.shape[1] > _WIDE and len(left) > 512

    def block(self, rows: Array, columns: Array | None = None) -> Array:
        panels = self._panels(columns)
        out = aligned(len(rows), len(panels) * WIDTH)
        self._run(tiles.block, out.size * self._cost, rows, panels, out)
        return out[:, : self._width(columns)]

    def take(self, rows: Array, columns: Array) -> Gram:
        left = self.left[rows]
        same = rows is columns and self.left is self.right
        return DenseGram(self.code, left, left if same else self.right[columns])

    def dot(self, weights: Array, rows: Array, columns: Array | None = None, square_last: bool = False) -> Array:
        if self._linear and not square_last:
            normal = weights @ self.left[rows]
            shift = normal[:, -1:].copy()
            normal[:, -1] = weights.sum(axis=1)
            return normal @ (self.right if columns is None else self.right[columns]).T + shift
        panels = self._panels(columns)
        out = aligned(len(weights), len(panels) * WIDTH)
        out.fill(0.0)
        work = len(rows) * out.shape[1] * (self._cost + len(weights))
        self._run(tiles.product, work, rows, panels, np.ascontiguousarray(weights.T), square_last, out)
        return out[:, : self._width(columns)]

    def with_left(self, left: Array) -> "DenseGram":
        """Other rows against the same columns, which are not laid out again."""
        gram = DenseGram(self.code, left, self.right)
        gram._all_panels = self._all_panels
        return gram

    def _run(self, loop: Callable[..., None], work: float, rows: Array, panels: Array, *arguments: Any) -> None:
        def piece(start: int, stop: int) -> None:
            loop(start, stop, *self.code, self.left, rows, panels, *arguments, aligned(tiles.HEIGHT * WIDTH))

        in_pieces(piece, len(panels), work)

    @cached_property
    def _all_panels(self) -> Array:
        return self._panels(np.arange(len(self.right)))

    def _panels(self, columns: Array | None) -> Array:
        if columns is None:
            return self._all_panels
        panels = aligned(padded(len(columns)) // WIDTH, self.right.shape[1], WIDTH)
        tiles.pack(self.right, columns, panels)
        return panels


class SparseGram(Gram):
    """An inner-product kernel on sparse features. Each side is a pair of features and shifts."""

    def __init__(self, code: tuple[int, int], left: tuple[Any, Array], right: tuple[Any, Array]) -> None:
        self.code, self.left, self.right = code, left, right
        self.shape = len(left[1]), len(right[1])
        self._by_feature = right[0].T.tocsr()

    def block(self, rows: Array, columns: Array | None = None) -> Array:
        by_feature = self._by_feature if columns is None else self.right[0][columns].T.tocsr()
        shifts = self.right[1] if columns is None else self.right[1][columns]
        out = np.empty((len(rows), len(shifts)))

        def piece(start: int, stop: int) -> None:
            flat = np.zeros(padded(out[start:stop].size))
            values = flat[: out[start:stop].size].reshape(stop - start, len(shifts))
            (self.left[0][rows[start:stop]] @ by_feature).toarray(out=values)
            values += shifts
            values += self.left[1][rows[start:stop], None]
            tiles.finish(*self.code, flat, len(flat))
            out[start:stop] = values

        in_pieces(piece, len(rows), 100 * out.size)
        return out

    def take(self, rows: Array, columns: Array) -> Gram:
        (a, a_shifts), (b, b_shifts) = self.left, self.right
        return SparseGram(self.code, (a[rows], a_shifts[rows]), (b[columns], b_shifts[columns]))


class FunctionGram(Gram):
    """A user's function of two collections of rows."""

    max_threads = 1  # it may not be safe to call from two

    def __init__(self, function: Callable[[Any, Any], Any], left: Any, right: Any) -> None:
        self.function, self.left, self.right = function, left, right
        self.shape = n_rows(left), n_rows(right)

    def block(self, rows: Array, columns: Array | None = None) -> Array:
        shape = len(rows), self._width(columns)
        if 0 in shape:
            return np.zeros(shape)
        values = self.function(take_rows(self.left, rows), take_rows(self.right, columns))
        values = np.ascontiguousarray(values.toarray() if sparse.issparse(values) else values, dtype=float)
        if values.shape != shape:
            raise ValueError(
                f"The kernel function returned shape {values.shape} for {shape[0]} and {shape[1]} rows. "
                "It must take two matrices and return one value for each pair of rows."
            )
        if not np.isfinite(values).all():
            raise ValueError("The kernel function returned NaN or infinity. It must return finite values.")
        return values

    def take(self, rows: Array, columns: Array) -> Gram:
        return FunctionGram(self.function, take_rows(self.left, rows), take_rows(self.right, columns))


class MatrixGram(Gram):
    """A matrix that is in memory already."""

    worth_caching = False

    def __init__(self, matrix: Array) -> None:
        self.matrix = np.ascontiguousarray(matrix)
        self.shape = matrix.shape

    def block(self, rows: Array, columns: Array | None = None) -> Array:
        if columns is None:
            return self.matrix[rows, : self.shape[1]]
        out = aligned(len(rows), len(columns))
        in_pieces(_gather, len(rows), 32 * out.size, self.matrix, rows, columns, out)
        return out

    def take(self, rows: Array, columns: Array) -> Gram:
        return MatrixGram(self.block(rows, columns))

    def dot(self, weights: Array, rows: Array, columns: Array | None = None, square_last: bool = False) -> Array:
        if len(weights) > 1 or square_last:
            return super().dot(weights, rows, columns, square_last)
        out = np.zeros(self.shape[1])
        in_pieces(add_rows, len(out), 8 * len(rows) * len(out), self.matrix, rows, weights[0].copy(), out)
        return (out if columns is None else out[columns])[None]


class CachedGram(Gram):
    """Keeps the rows used last, within a number of bytes."""

    worth_caching = False

    def __init__(self, gram: Gram, size: float) -> None:
        self.gram, self.shape, self.rank = gram, gram.shape, gram.rank
        self.max_threads = 1  # one user at a time
        slots = int(min(gram.shape[0], size / (8 * padded(gram.shape[1]))))
        self.holds_all, self.complete = slots == gram.shape[0], False
        self._store = MatrixGram(aligned(slots, padded(gram.shape[1])))
        self._store.shape = slots, gram.shape[1]
        self._slot_of = np.full(gram.shape[0] + 1, -1)  # empty slots belong to row -1
        self._row_in = np.full(slots, -1)
        self._last_use = np.zeros(slots, dtype=int)
        self._clock = 0

    def block(self, rows: Array, columns: Array | None = None) -> Array:
        if len(rows) > len(self._row_in):
            return self.gram.block(rows, columns)
        return self._store.block(self._fetch(rows), columns)

    def take(self, rows: Array, columns: Array) -> Gram:
        return self.gram.take(rows, columns)

    def dot(self, weights: Array, rows: Array, columns: Array | None = None, square_last: bool = False) -> Array:
        if len(rows) <= len(self._row_in):
            return self._store.dot(weights, self._fetch(rows), columns, square_last)
        slots = self._slot_of[rows]
        held = slots >= 0
        from_store = self._store.dot(weights[:, held], slots[held], columns, square_last)
        return from_store + self.gram.dot(weights[:, ~held], rows[~held], columns, square_last)

    def whole(self) -> Array:
        """The matrix itself, if it `holds_all`, with spare columns up to a multiple of WIDTH."""
        if not self.complete:
            self._fetch(np.arange(self.shape[0]))
            self.complete = True
        return self._store.matrix

    def _fetch(self, rows: Array) -> Array:
        self._clock += 1
        slots = self._slot_of[rows]
        self._last_use[slots[slots >= 0]] = self._clock
        missing = np.unique(rows[slots < 0])
        if len(missing):
            freed = missing if self.holds_all else np.argsort(self._last_use, kind="stable")[: len(missing)]
            self._slot_of[self._row_in[freed]] = -1
            self._slot_of[missing], self._row_in[freed], self._last_use[freed] = freed, missing, self._clock
            height = max(tiles.HEIGHT // 2, _CHUNK // self.shape[1])

            def fill(top: int) -> None:
                values = self.gram.block(missing[top : top + height])
                self._store.matrix[freed[top : top + height], : self.shape[1]] = values
                self._store.matrix[freed[top : top + height], self.shape[1] :] = 0.0

            thread_map(fill, range(0, len(missing), height), self.gram.max_threads)
        return self._slot_of[rows]


def make_gram(kernel: Kernel | Callable[[Any, Any], Any], left: Any, right: Any) -> Gram:
    """The matrix of a kernel between two sets of rows, dense or sparse."""
    if not isinstance(kernel, Kernel):
        return FunctionGram(kernel, left, right)
    if kernel.code[0] < tiles.LAPLACIAN and (_too_sparse(left) or _too_sparse(right)):
        return SparseGram(kernel.code, kernel.embed_sparse(left), kernel.embed_sparse(right))
    points = kernel.embed(left)
    others = points if right is left else kernel.embed(right)
    far = kernel.name == "rbf" and others[:, -1].min(initial=0) < -_FAR
    return DenseGram((tiles.FAR_RBF, 1) if far else kernel.code, points, others)


def n_rows(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: Array | None) -> Any:
    """Rows of a matrix or a table, or items of a list such as the strings of a string kernel."""
    if rows is None:
        return X
    return getattr(X, "iloc", X)[rows] if hasattr(X, "shape") else [X[row] for row in rows]


def _too_sparse(X: Any) -> bool:
    """Whether multiplying by the zeros would cost more than stepping around them."""
    return sparse.issparse(X) and X.shape[1] > 128 and X.nnz < 0.03 * X.shape[0] * X.shape[1]


@compiled
def _gather(start: int, stop: int, matrix: Array, rows: Array, columns: Array, out: Array) -> None:
    for i in range(start, stop):
        row = matrix[rows[i]]
        for j in range(len(columns)):
            out[i, j] = row[np.uint64(columns[j])]


@compiled
def add_rows(start: int, stop: int, matrix: Array, rows: Array, weights: Array, out: Array) -> None:
    total = out[start:stop]
    for i in range(len(rows)):
        row, weight = matrix[rows[i], start:stop], weights[i]
        for j in range(len(total)):
            total[j] += weight * row[j]
