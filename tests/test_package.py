"""The package as a user meets it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import actorflow as af

ROOT = Path(__file__).parent.parent


def test_the_quickstart_is_the_readmes_example_and_runs():
    quickstart = ROOT / "examples" / "quickstart.py"
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert example == quickstart.read_text()
    output = subprocess.run([sys.executable, quickstart], capture_output=True, text=True, check=True).stdout
    assert "20000 scores match" in output


def test_the_public_classes_are_these():
    classes = {name for name in dir(af) if name[0].isupper()}
    assert classes == {
        "Cluster",
        "ConfigProto",
        "Device",
        "DevicePlacementPolicy",
        "EagerSession",
        "Graph",
        "GraphDef",
        "Operation",
        "OperationBuilder",
        "QueueLimit",
        "Resource",
        "ResourceCleanupStrategy",
        "Run",
        "RunMetadata",
        "RunOptions",
        "Runner",
        "Session",
        "Statistics",
        "Tensor",
        "Variable",
    }
    assert all(isinstance(getattr(af, name), type) for name in classes)


NAMES = {
    "actorflow": """
        abs acos acosh add all allclose any arange argmax argmin argsort array array_equal array_split
        asarray asin asinh astype atan atan2 atanh atleast_1d atleast_2d atleast_3d bitwise_and
        bitwise_invert bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor bool
        broadcast_arrays broadcast_shapes broadcast_to can_cast cbrt ceil clip complex128 complex64
        concat concatenate conj copy copysign cos cosh count_nonzero cumprod cumsum cumulative_prod
        cumulative_sum deg2rad diff divide dot e einsum empty empty_like equal errors exp exp2
        expand_dims expm1 eye fft finfo flip float16 float32 float64 floor floor_divide fmax fmin fmod
        from_dlpack full full_like greater greater_equal hstack hypot iinfo imag inf inner int16 int32
        int64 int8 isclose isdtype isfinite isin isinf isnan kernel less less_equal linalg linspace log
        log10 log1p log2 logaddexp logical_and logical_not logical_or logical_xor matmul
        matrix_transpose max maximum mean meshgrid min minimum moveaxis multiply nan nan_to_num negative
        newaxis nextafter nn nonzero not_equal ones ones_like outer pad permute_dims pi positive pow
        prod rad2deg random ravel real reciprocal remainder repeat reshape result_type rint roll round
        searchsorted sign signbit sin sinh sort split sqrt square squeeze stack std subtract sum
        swapaxes take take_along_axis tan tanh tensordot tile transpose tril triu trunc uint16 uint32
        uint64 uint8 unique_all unique_counts unique_inverse unique_values unstack var vecdot vstack
        where zeros zeros_like
    """,
    "fft": """
        fft fftfreq fftn fftshift hfft ifft ifftn ifftshift ihfft irfft irfftn rfft rfftfreq rfftn
    """,
    "linalg": """
        LinAlgError cholesky cross det diagonal eig eigh eigvals eigvalsh inv lstsq matmul matrix_norm
        matrix_power matrix_rank matrix_transpose norm outer pinv qr slogdet solve svd svdvals tensordot
        trace vecdot vector_norm
    """,
    "nn": """
        avg_pool batch_norm channel_moments conv conv_transpose crop_and_resize cross_entropy dense
        depth_to_space depthwise_conv elu extract_patches gelu group_norm hard_sigmoid hard_silu
        l2_normalize layer_norm leaky_relu local_response_norm log_sigmoid log_softmax max_pool mish
        non_max_suppression one_hot relu relu6 resize rms_norm selu sigmoid silu softmax softplus
        softsign space_to_depth sparse_cross_entropy top_k
    """,
    "random": """
        Generator default_rng
    """,
}


def test_the_other_public_names_are_these():
    assert {name for name in dir(af) if name[0].islower()} == set(NAMES["actorflow"].split())


@pytest.mark.parametrize("name", ["fft", "linalg", "nn", "random"])
def test_each_public_module_exports_these(name):
    module = getattr(af, name)
    assert sorted(module.__all__) == NAMES[name].split()
    assert all(callable(getattr(module, each)) for each in module.__all__)
