import os

import pytest

from support import isolation


@pytest.mark.parametrize(
    "leak",
    [
        {"HOME": str(isolation.ACCOUNT_HOME)},
        {"CLAUDE_CONFIG_DIR": "/x"},
        {"ANTHROPIC_API_KEY": "x"},
        {"CODEX_HOME": "/x"},
        {"OPENAI_API_KEY": "x"},
        {"XDG_CONFIG_HOME": "/x"},
        {"FLEET_MEMORY_HOME": "/x"},
    ],
)
def test_a_leak_of_the_real_environment_fails_a_test(leak):
    with pytest.raises(AssertionError):
        isolation.check(os.environ | leak)


def test_the_accounts_own_configs_cannot_be_opened():
    with pytest.raises(AssertionError, match="reached for"):
        (isolation.ACCOUNT_HOME / ".claude-no-such-file").read_bytes()
