import pytest

import actorflow as af


@pytest.fixture(scope="module")
def session():
    session = af.EagerSession(asynchronous=True, devices=["cpu:0"])
    yield session
    session.close()
