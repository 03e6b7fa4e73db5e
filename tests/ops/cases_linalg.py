import numpy as np

from tests.ops.harness import Case, data

TALL, WHOLE = data((2, 4, 3)), data((2, 3, 3), "int8")
SQUARES = [
    data((2, 3, 3), dtype) + 15 * np.eye(3, dtype=dtype) for dtype in ("float32", "complex128", "int8")
]
RECTANGLES = [TALL, data((3, 4), "complex64"), np.zeros((0, 2, 3))]
LinAlgError = np.linalg.LinAlgError


def each(inputs, *calls):
    return [Case(call, x, tolerance=1e-4) for call in calls for x in inputs]


CASES = [
    *each(
        SQUARES,
        lambda xp, x: (xp.linalg.cholesky(x), xp.linalg.cholesky(x, upper=True)),
        lambda xp, x: (xp.linalg.inv(x), xp.linalg.det(x), *xp.linalg.slogdet(x[0])),
        lambda xp, x: (*xp.linalg.eigh(x), *xp.linalg.eigh(x, UPLO="U"), xp.linalg.eigvalsh(x)),
        lambda xp, x: (*xp.linalg.eig(x), xp.linalg.eigvals(x), xp.linalg.eigvals(x + x.mT.conj())),
        lambda xp, x: (
            xp.linalg.solve(x, x[0, 0]),
            xp.linalg.solve(x[0], x[..., :2]),
            xp.linalg.solve(x, x[0]),
        ),
        lambda xp, x: [xp.linalg.matrix_power(x, n) for n in (-2, 0, 1, 3)],
        lambda xp, x: (*xp.linalg.lstsq(x[0, :, :2], x[1]), *xp.linalg.lstsq(x[0], x[1, 0], rcond=0.9)),
    ),
    *each(
        RECTANGLES,
        lambda xp, x: (*xp.linalg.qr(x), *xp.linalg.qr(x, mode="complete"), xp.linalg.qr(x, mode="r")),
        lambda xp, x: (*xp.linalg.svd(x), *xp.linalg.svd(x, full_matrices=False), xp.linalg.svdvals(x)),
        lambda xp, x: (xp.linalg.pinv(x, rtol=None), xp.linalg.pinv(x, rtol=0.5)),
        lambda xp, x: (xp.linalg.matrix_rank(x), xp.linalg.matrix_rank(x, rtol=0.5)),
    ),
    Case(lambda xp, x, rtol: xp.linalg.matrix_rank(x, rtol=rtol), TALL, np.array([0.0, 0.9])),
    Case(lambda xp, x: xp.linalg.matrix_rank(x), np.arange(9).reshape(3, 3)),
    *each(
        [TALL, WHOLE, data((2, 3, 3), "complex64")],
        lambda xp, x: [xp.linalg.matrix_norm(x, ord=order) for order in ("fro", "nuc", 1, -2, np.inf)],
        lambda xp, x: [xp.linalg.vector_norm(x, axis=axis) for axis in (None, 1, (2, 0))],
        lambda xp, x: [xp.linalg.vector_norm(x, ord=order, keepdims=True) for order in (0, 1, 2.5, -np.inf)],
        lambda xp, x: (xp.linalg.norm(x), xp.linalg.norm(x, 1, -1, True), xp.linalg.norm(x[0], 2)),
        lambda xp, x: [xp.linalg.diagonal(x, offset=offset) for offset in (0, 1, -2, 9)],
        lambda xp, x: (xp.linalg.trace(x), xp.linalg.trace(x, offset=-1, dtype="complex128")),
        lambda xp, x: (xp.linalg.cross(x, x[0, 0]), xp.linalg.cross(x[:, :3], x[0, :3], axis=-2)),
    ),
    Case(lambda xp, x: xp.linalg.inv(x), np.zeros((2, 2)), raises=LinAlgError),
    Case(lambda xp, x: xp.linalg.cholesky(x), -np.eye(2), raises=LinAlgError),
    Case(lambda xp, x: xp.linalg.det(x), TALL, raises=LinAlgError),
    Case(lambda xp, x: xp.linalg.svd(x[0, 0]), TALL, raises=LinAlgError),
    Case(lambda xp, x: xp.linalg.inv(x), np.eye(2, dtype="float16"), raises=TypeError),
    Case(lambda xp, x: xp.linalg.solve(x, x[0, 0, :2]), WHOLE, raises=ValueError),
    Case(lambda xp, x: xp.linalg.qr(x, mode="thin"), TALL, raises=ValueError),
    Case(lambda xp, x: xp.linalg.matrix_norm(x, ord=3), TALL, raises=ValueError),
    Case(lambda xp, x: xp.linalg.cross(x, x, axis=0), WHOLE, raises=ValueError),
]
