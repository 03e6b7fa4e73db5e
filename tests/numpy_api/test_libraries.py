"""scikit-learn and SciPy run on tensors and give their NumPy answers."""

import os
import subprocess
import sys

from tests.numpy_api import library_cases


def test_scikit_learn_and_scipy_give_their_numpy_answers():
    finished = subprocess.run(
        [sys.executable, "-P", "-W", "error", library_cases.__file__],
        env={**os.environ, "SCIPY_ARRAY_API": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert finished.stdout.split() == list(library_cases.CASES), finished.stderr
    assert finished.returncode == 0, finished.stderr
