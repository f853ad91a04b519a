"""The scanner refuses credentials and lets honest notes through."""

import base64
import hashlib
import json
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet_memory.core.secrets import Secret, find_secret
from support.credentials import fake_credentials, fake_token, fakes, pem_header

FAKES = fakes()
PASSWORD = FAKES["env-password"].value
KEY_LINE = FAKES["pem"].value
COMMIT = hashlib.sha1(b"commit").hexdigest()
UUID = str(uuid.uuid5(uuid.NAMESPACE_DNS, "note"))
quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)


def found(text: str) -> tuple[str, str] | None:
    secret = find_secret(text)
    return secret and (secret.rule, text[secret.start : secret.end])


@pytest.mark.parametrize("label", FAKES)
@pytest.mark.parametrize("frame", ["{}", "Use `{}`.", "部署用{}即可", "notes\r\n\r\n- {}\r\nend"])
def test_names_and_locates_each_kind(label: str, frame: str) -> None:
    fake = FAKES[label]
    assert found(frame.format(fake.line)) == (fake.rule, fake.value)


@pytest.mark.parametrize("frame", ["_{}_", "OLD_{}", '"a\\n{}"', "q%3D{}", "İİİ {}", "TOKEN={}"])
def test_finds_a_token_whatever_it_touches(frame: str) -> None:
    assert found(frame.format(fake_token())) == ("github-token", fake_token())


def test_reports_the_earliest_with_its_line() -> None:
    text = f"# Deploy\n\nDB_PASSWORD={PASSWORD}\n{fake_token()}\n"
    assert find_secret(text) == Secret("password", 3, "PASSWORD: ****", 22, 22 + len(PASSWORD))


def test_a_placeholder_does_not_hide_a_later_credential() -> None:
    assert found(f"ghp_{'x' * 36} or {fake_token()}") == ("github-token", fake_token())


@pytest.mark.parametrize(
    ("label", "hint"),
    [
        ("github-classic", "ghp_****"),
        ("aws-key-id", "AKIA****"),
        ("url", "://****"),
        ("bearer", "Bearer ****"),
        ("rsa", "BEGIN RSA PRIVATE KEY: ****"),
        ("discord", "****"),
    ],
)
def test_hint_shows_only_public_text(label: str, hint: str) -> None:
    secret = find_secret(fake_credentials()[label])
    assert secret is not None
    assert secret.hint == hint


@pytest.mark.parametrize("label", FAKES)
def test_hint_does_not_depend_on_the_value(label: str) -> None:
    first, second = (find_secret(fakes(seed)[label].line) for seed in (1, 2))
    assert first is not None and second is not None
    assert first.hint == second.hint


@pytest.mark.parametrize(
    "template",
    [
        "export PGPASSWORD='{}'",
        "SMTP_PASS={}",
        "DB_PASSWORD_PROD={}",
        'os.environ["DB_PASSWORD"] = "{}"',
        'password: str = "{}"',
        "'password' => '{}',",
        '{\\"password\\": \\"{}\\"}',
        "connect(user=name, password='{}')",
        "Server=db;Uid=sa;Pwd={};Encrypt=true",
        "https://a.test/login?token=none&password={}&next=home",
        "- name: DB_PASSWORD\n  value: {}",
        "<password>{}</password>",
        "**Password:** {}",
        "**Password**: `{}`",
        "The password for the staging database is {}.",
        "Log in as admin with password `{}`",
        "docker login --password {}",
        "curl -s -u deploy:{} https://a.test",
        "mysql -u root -p{} app",
        "CREATE USER app WITH PASSWORD '{}';",
        "数据库密码是{}，不要外传",
        "Пароль: {}",
    ],
)
def test_finds_a_password_in_each_syntax(template: str) -> None:
    assert found(template.replace("{}", PASSWORD)) == ("password", PASSWORD)


@pytest.mark.parametrize(
    "words",
    ["s3cret Pass", "Winter _2024", "hunter 2", "Summer 2024 !", "tr0ub4dor & 3", "p @ss w0rd"],
)
@pytest.mark.parametrize("template", ["DB_PASSWORD={}", "password: {}", "redis://:{}@cache"])
def test_finds_passwords_that_people_choose(words: str, template: str) -> None:
    value = words.replace(" ", "")
    result = found(template.format(value))
    assert result is not None
    assert result[1] == value


@pytest.mark.parametrize("joiner", ["", " ", "-"])
def test_finds_a_quoted_passphrase(joiner: str) -> None:
    value = joiner.join(["maple", "otter", "canyon", "violin"])
    assert found(f'passphrase = "{value}"') == ("password", value)


@pytest.mark.parametrize(
    "gap",
    ["\n", "\r\n    ", "\n> ", '\\n" +\n  "', "\nProc-Type: 4,ENCRYPTED\nDEK-Info: A-1,0\n\n"],
)
def test_finds_a_private_key_however_it_is_laid_out(gap: str) -> None:
    block = pem_header("EC PRIVATE KEY") + gap + KEY_LINE
    assert found(block) == ("private-key", KEY_LINE)
    assert found(json.dumps({"pem": block})) == ("private-key", KEY_LINE)


HONEST_LINES = """
password = os.environ["X"]
password: $DB_PASSWORD
password: ${{ secrets.X }}
DB_PASSWORD=${DB_PASSWORD:-postgres}
DB_PASSWORD=$(pass show db)
DB_PASSWORD="$dbPassword"
DB_PASSWORD=%DB_PASSWORD%
DB_PASSWORD=<your-password>
DB_PASSWORD=<ask the team>
DB_PASSWORD=****
DB_PASSWORD=xxxx
DB_PASSWORD=...
DB_PASSWORD=changeme
DB_PASSWORD=your_password_here
POSTGRES_PASSWORD=postgres
POSTGRES_PASSWORD=mysecretpassword
ANTHROPIC_API_KEY=sk-ant-...
ANTHROPIC_API_KEY=sk-ant-api03-your-key-goes-here-and-is-quite-long
GITHUB_TOKEN=ghp_xxxxxxxx…
postgres://user:password@host
postgres://app:${DB_PASSWORD}@db/app
https://x-access-token:$TOKEN@github.com/a/b
amqp://guest:guest@localhost
http://localhost:8080?email=me@corp.test
ssh://git@github.com:22/a/b
def login(password: str, token: Optional[str] = None, secret: SecretStr | None = None)
password: z.string().min(8)
password: Option<String>,
password = form.password1
password = base64.b64decode(raw)
connect(password=password, token=access_token2)
url = "password=" + password + "&next=" + target
Password: stored in 1Password
Password: 1Password, vault "Infra"
Password: 16-character minimum
Password: argon2id
The password is rotated monthly.
The password is `DB_PASSWORD` in `.env.local`.
Set `DB_PASSWORD=` in `compose.yaml`.
`password=`の値は`.env`にある
密码：保存在1Password里
"password": "Must be at least 8 characters"
"password": "Пароль"
password: "op://infra/db/login"
password: prod/db2/login
def run(token: EventLoopToken, private_key: MLDSA44Ed25519PrivateKey, secret: Ed25519PrivateKey)
{email:!0,password:!0,range:!0,search:!0}
https://jo:a%20secret@corp.test
The password is base64-encoded.
password: AES-256-GCM encrypted
Password: ops@corp.test has it
Reset password: JIRA-1234
password: login.py:42
secret: v1.2.3-rc.1
`pwd` is `fleet-memory`
docker://node:20-alpine@sha256:9fceb02d
socks5h://<username>:<password>@proxy-host
max_tokens=4096
user_pass = "%s:%s" % (user, password)
fastcgi_pass: php8:9000
token_limit: 128000
tokenizer: cl100k_base
eos_token = "<|endoftext|>"
PASSWORD_FILE=/run/secrets/db
PWD=/some/dir
OLDPWD=/home/dev/project2
--- PASS: TestLogin2FA (0.01s)
docker login --password-stdin
docker run -u 1000:1000 -p 3306:3306 mysql
secret: prod-db-credentials-v2
secretName: tls-cert-2024
api_key: OPENAI_API_KEY
private_key: ~/.ssh/id_ed25519
sk-learn-compatible-estimator-wrapper-for-the-pipeline
sk-proj-migration-plan-for-the-second-quarter-2025
task-queue-worker risk-assessment hf_hub_download npm_config_registry
Authorization: Bearer $TOKEN
Authorization: Bearer YOUR_ACCESS_TOKEN_HERE
Authorization: Basic base64(user:password)
Bearer authentication/authorization is required
"""


@pytest.mark.parametrize("line", HONEST_LINES.strip().splitlines())
def test_passes_honest_text(line: str) -> None:
    assert find_secret(line) is None


@pytest.mark.parametrize(
    "text",
    [
        f"Fixed the token refresh in {COMMIT}, request {UUID}",
        f"next_page_token={COMMIT}",
        f'publicKeyToken="{COMMIT[:16]}"',
        "cache-key-" + COMMIT[:32],
        "ghp_" + "x" * 36,
        "ghp_" + "1234567890" + "abcdefghijklmnopqrstuvwxyz",
        "AKIA" + "IOSFODNN7" + "EXAMPLE",
        "api_key=pk_live_" + COMMIT,
        "Authorization: Basic " + base64.b64encode(b"user:password").decode(),
        f"It starts with {pem_header('RSA PRIVATE KEY')} since {COMMIT}.",
        pem_header("PRIVATE KEY") + "\n...\n",
        pem_header("PRIVATE KEY") + f"\n{KEY_LINE}...\n",
        pem_header("PUBLIC KEY") + f"\n{KEY_LINE}\n",
        FAKES["jwt"].value.rpartition(".")[0] + ".<signature>",
    ],
)
def test_passes_lookalikes(text: str) -> None:
    assert find_secret(text) is None


@quick
@given(before=st.text(), after=st.text())
def test_no_surrounding_text_hides_a_token(before: str, after: str) -> None:
    secret = find_secret(f"{before} {fake_token()} {after}")
    assert secret is not None
    assert secret.start <= len(before) + 1


@quick
@given(st.lists(st.sampled_from([*"=:\"'`@/$_\n İ", "password", "token", "://", PASSWORD])))
def test_a_finding_always_points_into_the_text(parts: list[str]) -> None:
    text = "".join(parts)
    if secret := find_secret(text):
        assert 0 <= secret.start < secret.end <= len(text)
        assert secret.line == len(text[: secret.start].split("\n"))
        assert PASSWORD[:3] not in secret.hint
