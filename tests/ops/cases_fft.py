import numpy as np

from tests.ops.harness import Case, data

REAL, COMPLEX, WHOLE = data((3, 4, 5)), data((3, 4, 5), "complex128"), data((3, 4, 5), "int8")
ONE_AXIS = [{}, {"n": 7, "axis": 0, "norm": "ortho"}, {"n": 2, "norm": "forward"}]
SEVERAL_AXES = [{}, {"axes": [1]}, {"axes": (2, 0), "norm": "ortho"}, {"s": (2, -1, 7), "axes": (0, 1, 2)}]


def transform_case(name, x):
    settings = SEVERAL_AXES if name.endswith("n") else ONE_AXIS
    return Case(
        lambda xp, x: [getattr(xp.fft, name)(x, **each) for each in settings], x, tolerance=1e-5, name=name
    )


CASES = [
    *(
        transform_case(name, x)
        for name in ("fft", "ifft", "irfft", "hfft", "fftn", "ifftn", "irfftn")
        for x in (REAL, COMPLEX)
    ),
    *(transform_case(name, x) for name in ("rfft", "ihfft", "rfftn") for x in (REAL, WHOLE)),
    Case(lambda xp, x: xp.fft.rfft(x), COMPLEX, raises=TypeError),
    Case(lambda xp, x: xp.fft.fft(x, n=0), REAL, raises=ValueError),
    Case(lambda xp, x: xp.fft.irfft(x[..., :1]), REAL, raises=ValueError),
    Case(lambda xp, x: xp.fft.fft(x, norm="unit"), REAL, raises=ValueError),
    Case(lambda xp, x: xp.fft.fft(x, axis=3), REAL, raises=IndexError),
    Case(lambda xp, x: xp.fft.fftn(x, s=(2, 2), axes=(0,)), REAL, raises=ValueError),
    Case(lambda xp: (xp.fft.fftfreq(5), xp.fft.fftfreq(4, d=0.5), xp.fft.rfftfreq(5, d=2))),
    Case(
        lambda xp: xp.fft.rfftfreq(6, dtype="float32"), expected=lambda: np.fft.rfftfreq(6).astype("float32")
    ),
    Case(lambda xp, x: (xp.fft.fftshift(x), xp.fft.ifftshift(x), xp.fft.fftshift(x, axes=-1)), WHOLE),
]
