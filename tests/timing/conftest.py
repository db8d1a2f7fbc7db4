import json

import pytest


@pytest.fixture(scope="session")
def traces(fixtures):
    return fixtures / "timing"


@pytest.fixture(scope="session")
def expected(corpus):
    return json.loads((corpus / "timing" / "expected.json").read_text())
