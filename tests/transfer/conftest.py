import pytest


@pytest.fixture(scope="session")
def samples(fixtures):
    return fixtures / "transfer"
