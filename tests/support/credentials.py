"""Fake credentials, built at run time so that none is ever committed."""

import base64
import json
import random
import re
import string
import uuid
from typing import NamedTuple

ALNUM = string.ascii_letters + string.digits
BASE64 = ALNUM + "+/"
URLSAFE = ALNUM + "-_"
HEX = "0123456789abcdef"
BASE32 = string.ascii_uppercase + "234567"


class Fake(NamedTuple):
    rule: str
    value: str
    template: str = "{}"

    @property
    def line(self) -> str:
        return self.template.replace("{}", self.value)


def fake_token() -> str:
    """One GitHub-style token."""
    return fakes()["github-classic"].value


def fake_credentials() -> dict[str, str]:
    """A label for each kind of credential, and a line of text that holds one."""
    return {label: fake.line for label, fake in fakes().items()}


def pem_header(kind: str) -> str:
    return "-" * 5 + f"BEGIN {kind}" + "-" * 5


def fakes(seed: int = 0) -> dict[str, Fake]:
    """Each fake with the rule that should name it and the exact value it should point at."""
    generator = random.Random(seed)

    def text(length: int, alphabet: str = ALNUM) -> str:
        return "".join(generator.choices(alphabet, k=length))

    def digits(length: int) -> str:
        return text(length, string.digits)

    def password() -> str:
        return text(1, string.ascii_uppercase) + text(5, "bcdfgkmprtvz") + digits(2) + text(6)

    def encoded(plain: str) -> str:
        return base64.urlsafe_b64encode(plain.encode()).decode().rstrip("=")

    def private_key(kind: str, gap: str = "\\n") -> Fake:
        return Fake("private-key", text(64, BASE64), pem_header(kind) + gap + "{}")

    claims = encoded(json.dumps({"sub": text(12)}))
    jwt = ".".join([encoded(json.dumps({"alg": "HS256"})), claims, text(43, URLSAFE)])
    discord = ".".join([encoded("1" + digits(18)), text(6, URLSAFE), text(38, URLSAFE)])
    basic = base64.b64encode(f"deploy:{password()}".encode()).decode()
    return {
        "aws-key-id": Fake("aws-access-key-id", "AKIA" + text(16, BASE32)),
        "aws-secret": Fake("aws-secret-key", text(40, BASE64), "aws_secret_access_key = {}"),
        "aws-bedrock": Fake("aws-bedrock-key", "ABSK" + text(128, BASE64)),
        "github-classic": Fake("github-token", "ghp_" + text(36)),
        "github-oauth": Fake("github-token", "gho_" + text(36)),
        "github-app": Fake("github-token", "ghs_" + text(36)),
        "github-fine-grained": Fake("github-token", f"github_pat_{text(22)}_{text(59)}"),
        "gitlab": Fake("gitlab-token", "glpat-" + text(20, URLSAFE)),
        "anthropic": Fake("anthropic-key", "sk-ant-api03-" + text(95, URLSAFE)),
        "openai-legacy": Fake("openai-key", "sk-" + text(48)),
        "openai-project": Fake("openai-key", "sk-proj-" + text(156, URLSAFE)),
        "openai-service": Fake("openai-key", "sk-svcacct-" + text(156, URLSAFE)),
        "openrouter": Fake("openrouter-key", "sk-or-v1-" + text(64, HEX)),
        "groq": Fake("groq-key", "gsk_" + text(52)),
        "xai": Fake("xai-key", "xai-" + text(80)),
        "perplexity": Fake("perplexity-key", "pplx-" + text(48)),
        "replicate": Fake("replicate-token", "r8_" + text(37)),
        "google-api": Fake("google-api-key", "AIza" + text(35, URLSAFE)),
        "google-client": Fake("google-oauth-secret", "GOCSPX-" + text(28, URLSAFE)),
        "google-access": Fake("google-oauth-token", "ya29." + text(120, URLSAFE)),
        "google-refresh": Fake("google-oauth-token", "1//0" + text(99, URLSAFE)),
        "azure-storage": Fake("azure-key", text(86, BASE64) + "==", "AccountName=a;AccountKey={};"),
        "azure-sas": Fake("azure-sas", text(43) + "%3D", "https://a.test/b?sp=r&sig={}"),
        "slack": Fake("slack-token", f"xoxb-{digits(12)}-{digits(13)}-{text(24)}"),
        "slack-webhook": Fake(
            "slack-webhook",
            text(24),
            f"https://hooks.slack.com/services/T{digits(9)}/B{digits(9)}/{{}}",
        ),
        "discord": Fake("discord-token", discord),
        "discord-webhook": Fake(
            "discord-webhook", text(68), f"https://discord.com/api/webhooks/{digits(18)}/{{}}"
        ),
        "telegram": Fake("telegram-token", f"{digits(10)}:AA{text(33, URLSAFE)}", "/bot{}/getMe"),
        "stripe": Fake("stripe-key", "sk_live_" + text(24)),
        "stripe-webhook": Fake("stripe-webhook-secret", "whsec_" + text(32)),
        "sendgrid": Fake("sendgrid-key", f"SG.{text(22, URLSAFE)}.{text(43, URLSAFE)}"),
        "twilio": Fake("twilio-key", "SK" + text(32, HEX)),
        "mailgun-legacy": Fake("mailgun-key", "key-" + text(32, HEX), "mail with {}"),
        "mailgun": Fake(
            "mailgun-key", f"{text(32, HEX)}-{text(8, HEX)}-{text(8, HEX)}", "Mailgun takes {}"
        ),
        "npm": Fake("npm-token", "npm_" + text(36)),
        "pypi": Fake("pypi-token", "pypi-AgE" + text(150, URLSAFE)),
        "huggingface": Fake("huggingface-token", "hf_" + text(34, string.ascii_letters)),
        "docker": Fake("docker-token", "dckr_pat_" + text(27, URLSAFE)),
        "digitalocean": Fake("digitalocean-token", "dop_v1_" + text(64, HEX)),
        "shopify": Fake("shopify-token", "shpat_" + text(32, HEX)),
        "databricks": Fake("databricks-token", "dapi" + text(32, HEX)),
        "vault": Fake("vault-token", "hvs." + text(90, URLSAFE)),
        "linear": Fake("linear-key", "lin_api_" + text(40)),
        "notion": Fake("notion-token", "ntn_" + digits(11) + text(35)),
        "notion-legacy": Fake("notion-token", "secret_" + text(43)),
        "atlassian": Fake("atlassian-token", "ATATT3" + text(186, URLSAFE)),
        "sentry": Fake("sentry-token", "sntryu_" + text(64, HEX)),
        "grafana": Fake("grafana-token", f"glsa_{text(32)}_{text(8, HEX)}"),
        "supabase-personal": Fake("supabase-key", "sbp_" + text(40, HEX)),
        "supabase-secret": Fake("supabase-key", f"sb_secret_{text(22)}_{text(8)}"),
        "tailscale": Fake("tailscale-key", f"tskey-auth-{text(12)}-{text(32)}"),
        "age": Fake("age-key", "AGE-SECRET-KEY-1" + text(58, BASE32)),
        "jwt": Fake("jwt", jwt),
        "pem": private_key("PRIVATE KEY"),
        "rsa": private_key("RSA PRIVATE KEY", " "),
        "openssh": private_key("OPENSSH PRIVATE KEY"),
        "pgp": private_key("PGP PRIVATE KEY BLOCK", "\\nVersion: GnuPG v2\\n\\n"),
        "putty": Fake("private-key", text(64, BASE64), "Private-Lines: 14\\n{}"),
        "url": Fake("url-password", password(), "postgres://app:{}@db.internal:5432/app"),
        "bearer": Fake("bearer-token", text(40), "Authorization: Bearer {}"),
        "token-header": Fake("authorization-header", text(40, HEX), "Authorization: Token {}"),
        "basic": Fake("basic-auth", basic, "Authorization: Basic {}"),
        "env-password": Fake("password", password(), "DB_PASSWORD={}"),
        "json-password": Fake("password", password(), '"password": "{}"'),
        "yaml-password": Fake("password", password(), "password: {}"),
        "flag-password": Fake("password", password(), "psql --password={}"),
        "prose-password": Fake("password", password(), "the password is `{}`"),
        "client-secret": Fake("secret", text(32), "client_secret: {}"),
        "api-key": Fake("api-token", text(32, HEX), "DATADOG_API_KEY={}"),
    }


def filled(wording: str, generator: random.Random) -> tuple[str, list[str]]:
    """A wording with a fresh value for each `<<KIND>>`, and those values."""

    def text(alphabet: str, shortest: int, longest: int) -> str:
        return "".join(generator.choices(alphabet, k=generator.randint(shortest, longest)))

    words = ["Harbor", "Maple", "Winter", "Falcon", "Sunshine", "Kestrel", "Orange", "Piano"]
    makers = {
        "PASSWORD": lambda: text(ALNUM + generator.choice(["", "!@#$%^&*"]), 12, 20),
        "HUMAN": lambda: generator.choice(words) + text(string.digits, 2, 4) + text("!@#$%", 1, 1),
        "WORD": lambda: generator.choice(words).lower(),
        "PIN": lambda: text(string.digits, 4, 6),
        "CARD": lambda: fake_card(generator.random()),
        "ALNUM": lambda: text(ALNUM, 24, 48),
        "HEX": lambda: text(HEX, 64, 64)[: generator.choice([32, 40, 64])],
        "BASE64": lambda: base64.b64encode(generator.randbytes(32)).decode(),
        "UUID": lambda: str(uuid.UUID(int=generator.getrandbits(128), version=4)),
    }
    values = []

    def fill(found: re.Match[str]) -> str:
        values.append(makers[found[1]]())
        return values[-1]

    return re.sub(f"<<({'|'.join(makers)})>>", fill, wording), values


def fake_card(seed: float = 0) -> str:
    """Sixteen digits that start as a Visa card's do and have the right check digit."""
    digits = [4, *random.Random(seed).choices(range(10), k=14)]
    total = sum(sum(divmod(digit * (2 - at % 2), 10)) for at, digit in enumerate(digits))
    return "".join(map(str, [*digits, -total % 10]))
