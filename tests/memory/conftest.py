import pytest

from tests.support.command import answer


@pytest.fixture(scope="session")
def samples(fixtures):
    return fixtures / "memory"


@pytest.fixture(scope="session")
def ask():
    """The JSON answer for a log, given as text or as a list of lines."""

    def ask(log, command="memory"):
        text = "\n".join(log) + "\n" if isinstance(log, list) else str(log)
        return answer(command, "-", stdin=text.encode())

    return ask
