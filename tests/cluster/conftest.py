import pytest

import actorflow as af
from actorflow._cluster.credential import Credential
from tests.cluster.workers import Worker, running


@pytest.fixture(scope="session")
def key(tmp_path_factory):
    path = tmp_path_factory.mktemp("cluster") / "cluster.pem"
    Credential.generate().save(path)
    return path


@pytest.fixture(scope="session")
def workers(key):
    """Two workers, of two devices and one, for the tests that do not harm a daemon."""
    with running(
        *(Worker(key.parent, key, "--devices", names) for names in ("cpu:0,cpu:1", "cpu:0"))
    ) as both:
        yield both
    assert not any("Traceback" in worker.log for worker in both), [worker.log for worker in both]


@pytest.fixture(scope="session")
def cluster(workers, key):
    return af.Cluster([worker.address for worker in workers], key=key)


@pytest.fixture(scope="module")
def remote(cluster):
    """An asynchronous session on all three devices."""
    with af.EagerSession(asynchronous=True, cluster=cluster) as session:
        yield session
