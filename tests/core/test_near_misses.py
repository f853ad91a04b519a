"""Names, formats and code beside a word such as "key" are no credentials."""

import pytest

from fleet_memory.core.secrets import mask_secrets

NOTES = [
    'Each config key (e.g. `NO_TTY: "${NO_TTY:-false}"`) goes in compose.yaml.',
    "Use a per-stage key. See `TestCliRun_Env_Flag_NoDefaults` which uses `STAGE_KEY`.",
    "Key `ADR-YYYY-###`",
    "The key is the commit and the day: 3f2a9c1d_%Y%m%d",
    "pass `-Encoding UTF8`, and `WriteAllText`",
]
LINES = """
The design token for links is #1a2B3c4D.
The login button is #3b82f6cc
if (e.metaKey || e.ctrlKey)&&x
The token cookie gets SameSite=None;Max-Age=0;Path=/
It is an auth issue: `JwtAuthGuard` is throwing.
Decrypt them with the user's secp256k1 private key.
The key type is {AesKeyGenParams|RsaKeyGenParams|EcKeyGenParams}
Task<T> GetByIdAsync(TKey id); // the key for GetByIdAsync
author=$(gh pr view -q .author.login) && echo "PR: $pr_num2"
echo "$PASSED" "$(date -u '+%Y-%m-%d')"
Timeout waiting for key: queue:e2e-run-*:done
The user wants the indent changed from `maxLanesOnTop*2`
2 connections, to http://localhost:3001/api/jobs/9e063482-f731-4e87-a95d-2e07081bead2/progress
The token fix is on shadow/f69b13f-e3b0c4
The auth regression is in 46f74c20^..46f74c20
git tag -a Release12 && pytest -k Scenario4
Cite the turns as "User#2", "Assistant#5".
The user can then pick Plan@2024 from the list
The token tables use the oauth4client wrapper
The key is sent to api/agents/d454d1a5-4df9-49bd-8a89-e58d6a657dc3?include=tasks
Token limits are tuned: https://ci.test/run/7Hq2mXcR9tLw4ZpKd3VnB8sYfGjA
Signing tokens with that as the verifierId?
Sign in at https://app.test/signup?source=docs&medium=pyjwt&utm_campaign=x
"""


@pytest.mark.parametrize("line", [*NOTES, *LINES.strip().splitlines()])
def test_it_is_not_masked(line):
    assert mask_secrets(line) == line


def test_such_notes_are_saved(world):
    assert world.save("n", "\n\n".join(NOTES))["body"] == "\n\n".join(NOTES)


def test_a_value_of_many_underscores_is_judged_at_all():
    assert mask_secrets("password=a" + "_" * 60 + "::%").startswith("password=")
