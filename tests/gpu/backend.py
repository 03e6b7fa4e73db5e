"""The back end of a simulated GPU: the real one, with `standin` in CuPy's place. Only actors import this."""

import importlib
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "standin"))
Backend = importlib.import_module("actorflow_workers.backends.gpu").Backend
