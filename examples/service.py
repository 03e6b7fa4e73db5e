"""An HTTP inference service with deadlines, cancellation and a limit on load.

    uvicorn examples.service:app                          # asyncio
    hypercorn --worker-class trio examples.service:app    # trio

POST /predict takes rows of 784 little-endian float32 values, and gives a row of 10 probabilities for each.
"""

import contextlib
import dataclasses
import gc
import itertools
import time

import anyio
import numpy as np
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

import actorflow as af

SIZES = (784, 256, 256, 10)
ROW_BYTES = 4 * SIZES[0]
MOST_ROWS = 1024
CHECK_SECONDS = 0.05


def load_layers():
    """Random weights and biases, where a real service would read a file."""
    rng = np.random.default_rng(0)
    shapes = itertools.pairwise(SIZES)
    return [(rng.standard_normal(shape, "f") / 16, rng.standard_normal(shape[1], "f")) for shape in shapes]


@contextlib.asynccontextmanager
async def open_model():
    """Gives an async function from rows to probabilities. Cancelling a call cancels its work."""
    graph = af.Graph()
    x = rows = graph.placeholder(af.float32, shape=(None, SIZES[0]))
    *hidden, last = load_layers()
    for weights, bias in hidden:
        x = af.nn.dense(x, weights, bias, activation="relu")
    probabilities = af.nn.softmax(af.nn.dense(x, *last))

    async with af.Session(graph) as session:
        predict = session.make_callable(probabilities, [rows]).run_async
        await predict(np.zeros((1, SIZES[0]), "f"))  # so that no request pays for the start
        yield predict


@dataclasses.dataclass
class Job:
    deadline: float
    unwatched: Request | None = None  # set once the body is read, which a watcher would otherwise take


async def read_rows(request):
    body, more = bytearray(), True
    while more:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise HTTPException(400, "the body was cut short")
        body += message.get("body", b"")
        more = message.get("more_body")
        if len(body) > MOST_ROWS * ROW_BYTES:
            raise HTTPException(413, f"send at most {MOST_ROWS} rows")
    if not body or len(body) % ROW_BYTES:
        raise HTTPException(400, f"send rows of {SIZES[0]} float32 values")
    return np.frombuffer(body, "<f4").reshape(-1, SIZES[0])


async def cancel_when_client_leaves(request, scope):
    await request.receive()  # after the body, the only message says that the client left or was answered
    scope.cancel()


def create_app(open_model=open_model, deadline=1.0, capacity=256):
    """Each request has `deadline` seconds, and at most `capacity` are in progress."""
    active = {}

    async def predict(request):
        if len(active) >= capacity:
            raise HTTPException(503, "too many requests are in progress", {"Retry-After": "1"})
        with anyio.CancelScope() as scope:
            active[scope] = job = Job(time.monotonic() + deadline)
            try:
                rows = await read_rows(request)
                job.unwatched = request
                probabilities = await request.state.predict(rows)
            finally:
                del active[scope]
            return Response(probabilities.tobytes(), media_type="application/octet-stream")
        raise HTTPException(504, f"no answer within {deadline} s")

    async def cancel_unwanted(tasks):
        """One loop for all, since a task and a timer for each request cost as much as a small model."""
        while True:
            await anyio.sleep(CHECK_SECONDS)
            for scope, job in list(active.items()):
                if time.monotonic() > job.deadline:
                    scope.cancel()
                elif job.unwatched is not None:
                    tasks.start_soon(cancel_when_client_leaves, job.unwatched, scope)
                    job.unwatched = None

    async def health(request):
        return JSONResponse({"active": len(active)})

    @contextlib.asynccontextmanager
    async def lifespan(app):
        async with open_model() as predict, anyio.create_task_group() as tasks:
            tasks.start_soon(cancel_unwanted, tasks)
            gc.freeze()  # or full collections would stall the loop to walk all that was imported
            yield {"predict": predict}
            tasks.cancel_scope.cancel()

    routes = [Route("/predict", predict, methods=["POST"]), Route("/health", health)]
    return Starlette(routes=routes, lifespan=lifespan)


app = create_app()
