import numpy as np

from tests.ops.harness import Case, data

A, B, V = data((2, 3, 4), "int8"), data((4, 3), "int32", seed=1), data((4,), "complex64")
SUBSCRIPTS = ["abc,cb", "abc,cd->dab", "...c,c...->...", "aBc,cA", " a b c , c b -> "]

CASES = [
    Case(lambda xp, a, b: (a @ b, b @ a, a @ b[:, 0], a[0, 0] @ b, b[0] @ b[1], a[:, None] @ b[None]), A, B),
    Case(lambda xp, a, b: (xp.matmul(a, b), (a > 0) @ (b > 0), a[..., :0] @ b[:0]), A, B),
    Case(lambda xp, a, b: a @ b, data((5, 40)), data((40, 3), seed=1), tolerance=1e-4),
    Case(lambda xp, a: a @ a, A, raises=ValueError),
    Case(lambda xp, a: xp.matmul(a, 2), A, raises=ValueError),
    Case(lambda xp, a, b: (xp.dot(a, b), xp.dot(a, b[:, 0]), xp.dot(a, 2), xp.dot(0.5, b)), A, B),
    Case(lambda xp, a, b: xp.dot(b, a), A, B, expected=lambda a, b: np.einsum("ij,kjl->ikl", b, a)),
    Case(lambda xp, a: xp.dot(a, a), A, raises=ValueError),
    Case(lambda xp, a, b: (xp.inner(a, a), xp.inner(b, 2), xp.outer(a, b), xp.outer(2, b)), A, B),
    Case(
        lambda xp, a, b: [xp.tensordot(a, b, axes=axes) for axes in (0, 1, (1, 1), ([2, 1], [0, -1]))], A, B
    ),
    Case(lambda xp, a, b: xp.tensordot(a, b), A, B, raises=ValueError),
    Case(
        lambda xp, v, a: (xp.vecdot(v, a), xp.vecdot(a, v), xp.vecdot(a, a[0], axis=-2)), V, A, tolerance=1e-5
    ),
    Case(lambda xp, a: xp.vecdot(a, a[..., :1]), A, raises=ValueError),
    Case(lambda xp, a: xp.matrix_transpose(a), A),
    Case(lambda xp, v: xp.matrix_transpose(v), V, raises=ValueError),
    *(
        Case(lambda xp, a, b, s: (xp.einsum(s, a, b), xp.einsum(s, a, b, optimize=True)), A, B, s)
        for s in SUBSCRIPTS
    ),
    Case(lambda xp, b: [xp.einsum(s, b[:3]) for s in ("ii", "ii->i", "ji", "ij->", "i...->...i", "...")], B),
    Case(lambda xp, b: (xp.einsum("ij,ij->ij", b, b[:1]), xp.einsum(",ij", 2.5, b)), B),
    Case(
        lambda xp, a, b: xp.einsum("i,i,j->j", a, a, b, optimize=True),
        np.full(2, 100, "int8"),
        np.ones(50),
        expected=lambda a, b: np.einsum("i,i,j->j", a, a, b),
    ),
    Case(lambda xp, b: xp.einsum("ij,jk", b, b), B, raises=ValueError),
    Case(lambda xp, b: xp.einsum("ii", b), B, raises=ValueError),
    Case(lambda xp, b: xp.einsum("ijk->l", b), B, raises=ValueError),
]
