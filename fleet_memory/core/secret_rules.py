"""The patterns that match credentials in text.

To stay linear, a repeat is bounded, or cannot cross the literal that starts its pattern, or is
followed by nothing that can fail, so that the scan resumes after it.
"""

from collections.abc import Callable
from typing import NamedTuple

from fleet_memory.core.secret_values import (
    is_bare_password,
    is_basic_credential,
    is_flagged_key,
    is_key_material,
    is_literal_password,
    is_opaque_token,
    is_secret_value,
    is_signed_jwt,
)

_Test = Callable[[str], bool]


class Rule(NamedTuple):
    """One shape of credential.

    The pattern's groups are `value` (the credential), `label` (public text, all that a hint
    shows) and, optionally, `body` (the part to judge, when that is not the whole value).
    """

    name: str
    # The pattern is tried only where one of these occurs, so most notes compile and run none.
    # A lower-case trigger stands for any case.
    triggers: tuple[str, ...]
    pattern: str
    is_real: _Test
    # How many characters before its trigger a match may start.
    reach: int = 0


# Not `\b`: a token may touch an underscore, CJK text, an escaped newline or a percent escape.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_END = r"(?![A-Za-z0-9])"
_ALNUM = "[A-Za-z0-9]"
_HEX = "[0-9a-f]"
_BASE64 = "[A-Za-z0-9+/]"
_URLSAFE = "[A-Za-z0-9_-]"


def _token(name: str, prefixes: str, body: str) -> Rule:
    """Return a rule for a token that starts with one of the space-separated `prefixes`."""
    label = "|".join(prefixes.replace(".", r"\.").replace("$", r"\$").split())
    pattern = f"{_START}(?P<value>(?P<label>{label})(?P<body>{body}))"
    return Rule(name, tuple(prefixes.split()), pattern, is_key_material)


def _after(name: str, triggers: str, lead_in: str, value: str) -> Rule:
    """Return a rule for a key identified only by the text before it. `|` separates triggers."""
    return _rule(name, triggers, f"{lead_in}(?P<value>{value})")


def _rule(name: str, triggers: str, pattern: str, reach: int = 0) -> Rule:
    return Rule(name, tuple(triggers.split("|")), pattern, is_key_material, reach)


# Prefixes that tell enough by themselves, whatever the length of the rest.
_LONG_PREFIXES = {
    "1password-token": "ops_eyJ",
    "bitbucket-token": "ATBB BBDC-",
    "brevo-key": "xkeysib-",
    "circleci-token": "CCIPAT_",
    "clojars-token": "CLOJARS_",
    "cloudflare-token": "cfat_ cfut_ cfk_",
    "contentful-token": "CFPAT-",
    "doppler-token": "dp.pt. dp.st. dp.ct. dp.sa. dp.scim. dp.audit.",
    "figma-token": "figd_",
    "heroku-key": "HRKU-",
    "jfrog-token": "AKCp cmVmdGtu",
    "llama-cloud-key": "llx-",
    "nylas-key": "nyk_v0_",
    "planetscale-token": "pscale_tkn_ pscale_oauth_ pscale_pw_",
    "postman-key": "PMAK-",
    "pulumi-token": "pul-",
    "riot-key": "RGAPI-",
    "rubygems-key": "rubygems_",
    "sonarqube-token": "sqa_ sqp_ squ_",
    "sourcegraph-token": "sgp_",
    "tavily-key": "tvly-",
    "together-key": "tgp_v1_",
    "wakatime-key": "waka_",
}
# "PRIVATE KEY" in Base64, at each of its three offsets.
_ENCODED_PRIVATE = "UFJJVkFURSBLRV|QUklWQVRFIEtF|FBSSVZBVEUgS0"
_ENCODED_KEY = f"{_BASE64}{{0,12}}?(?:{_ENCODED_PRIVATE}){_BASE64}{{40,}}"
_SAS_SIGNATURE = "[A-Za-z0-9+/%]{43,129}(?:=|(?<=%3[Dd]))"
_PROVIDER_RULES = (
    _token("fleet-memory-key", "fleetmem_", f"(?:team_)?{_HEX}{{48}}"),
    _token("aws-access-key-id", "AKIA ASIA ABIA ACCA", f"[A-Z0-9]{{16}}{_END}"),
    _token("aws-bedrock-key", "ABSK", f"{_BASE64}{{100,}}=*"),
    _after(
        "aws-secret-key",
        "secret_access|secretaccess|secret access|secret-access|aws_secret|aws secret|awssecret",
        r"(?P<label>(?i:secret[_ -]?access[_ -]?key|aws[_ -]?secret(?:[_ -]?key)?))"
        r"[\s\\\"'`*:=>|]{1,12}",
        f"{_BASE64}{{40}}(?!{_BASE64})",
    ),
    _token("github-token", "ghp_ gho_ ghu_ ghs_ ghr_", f"{_ALNUM}{{30,}}"),
    _token("github-token", "github_pat_", r"\w{50,}"),
    _token(
        "gitlab-token",
        "glpat- gloas- gldt- glrt- glrtr- glcbt- glptt- glft- glimt- glagent- glsoat- glffct- "
        "glwt- GR1348941",
        rf"{_URLSAFE}{{20,}}(?:\.[0-9a-z]{{2}}\.[0-9a-z]{{9}})?",
    ),
    _token("anthropic-key", "sk-ant-", f"{_URLSAFE}{{32,}}"),
    _token("openrouter-key", "sk-or-v1-", f"{_ALNUM}{{32,}}"),
    _token("openai-key", "sk-proj- sk-svcacct- sk-admin- sk-service- sk-None-", r"[\w-]{32,}"),
    _token("openai-key", "sk-", f"{_ALNUM}{{32,}}"),
    _token("groq-key", "gsk_", f"{_ALNUM}{{40,}}"),
    _token("xai-key", "xai-", f"{_ALNUM}{{60,}}"),
    _token("perplexity-key", "pplx-", f"{_ALNUM}{{40,}}"),
    _token("replicate-token", "r8_", f"{_ALNUM}{{37,}}"),
    _token("google-api-key", "AIza", f"{_URLSAFE}{{35,}}"),
    _token("google-oauth-secret", "GOCSPX-", f"{_URLSAFE}{{24,}}"),
    _token("google-oauth-token", "ya29.", rf"(?:[a-z]\.)?{_URLSAFE}{{30,}}"),
    _token("google-oauth-token", "1//0", f"{_URLSAFE}{{40,}}"),
    _after(
        "azure-key",
        "accountkey=|sharedaccesskey=",
        "(?P<label>(?i:AccountKey|SharedAccessKey)=)",
        f"{_BASE64}{{40,}}=*",
    ),
    _after("azure-sas", "sig=", "(?<=[?&;])(?P<label>sig=)", _SAS_SIGNATURE),
    _token("slack-token", "xoxa- xoxb- xoxc- xoxe- xoxp- xoxr- xoxs- xapp-", r"\d[A-Za-z\d-]{24,}"),
    _after(
        "slack-webhook",
        "hooks.slack.com",
        r"(?P<label>hooks\.slack\.com/(?:services|workflows|triggers)/)(?:[A-Z0-9]{1,24}/){2,3}",
        f"{_ALNUM}{{20,}}",
    ),
    _after(
        "discord-webhook",
        "discord.com/api|discordapp.com/api",
        r"(?P<label>discord(?:app)?\.com/api/webhooks/)\d{15,22}/",
        f"{_URLSAFE}{{50,}}",
    ),
    # The first part is the Base64 of a decimal account number.
    _after(
        "discord-token",
        "MT|Mj|Mz|ND|NT|Nj|Nz|OD|OT",
        _START,
        rf"{_ALNUM}{{23,28}}\.{_URLSAFE}{{6}}\.{_URLSAFE}{{27,}}",
    ),
    _rule("telegram-token", ":AA", rf"(?P<value>\d{{6,12}}:AA{_URLSAFE}{{32,}})", reach=12),
    _token("stripe-key", "sk_live_ sk_test_ rk_live_ rk_test_", f"{_ALNUM}{{20,}}"),
    _token("stripe-webhook-secret", "whsec_", f"{_BASE64}{{30,}}"),
    _token("sendgrid-key", "SG.", rf"{_URLSAFE}{{20,24}}\.{_URLSAFE}{{40,}}"),
    _token("twilio-key", "SK", f"{_HEX}{{32}}{_END}"),
    # `cache-key-<md5>` is not one.
    _token("mailgun-key", "key-", f"(?<![-_/]key-){_HEX}{{32}}{_END}"),
    _after(
        "mailgun-key",
        "mailgun",
        rf"(?s:.{{7,120}}?){_START}",
        f"{_HEX}{{32}}-{_HEX}{{8}}-{_HEX}{{8}}{_END}",
    ),
    _token("npm-token", "npm_", f"{_ALNUM}{{36,}}"),
    _token("pypi-token", "pypi-", f"AgE{_URLSAFE}{{50,}}"),
    _token("huggingface-token", "hf_ api_org_", f"{_ALNUM}{{34,}}"),
    _token("docker-token", "dckr_pat_ dckr_oat_", f"{_URLSAFE}{{24,}}"),
    _token("digitalocean-token", "dop_v1_ doo_v1_ dor_v1_", f"{_HEX}{{64}}"),
    _token("shopify-token", "shpat_ shpca_ shppa_ shpss_", "[0-9a-fA-F]{32}"),
    _token("databricks-token", "dapi", f"{_HEX}{{32}}{_END}"),
    _token("vault-token", "hvs. hvb. hvr.", f"{_URLSAFE}{{24,}}"),
    _token("linear-key", "lin_api_ lin_oauth_", f"{_ALNUM}{{32,}}"),
    _token("notion-token", "ntn_", f"{_ALNUM}{{40,}}"),
    _token("notion-token", "secret_", f"{_ALNUM}{{43}}{_END}"),
    _token("atlassian-token", "ATATT3 ATCTT3", r"[\w=-]{50,}"),
    _token("sentry-token", "sntrys_ sntryu_ sntrya_ sntryi_", r"[\w+/=]{50,}"),
    _token("grafana-token", "glsa_", f"{_ALNUM}{{32}}_{_HEX}{{8}}"),
    _token("grafana-token", "glc_ eyJrIjoi", f"{_BASE64}{{40,}}=*"),
    _token("supabase-key", "sbp_ sbp_oauth_ sbp_v0_", f"{_HEX}{{40}}"),
    _token("supabase-key", "sb_secret_", f"{_URLSAFE}{{22,}}"),
    _token("tailscale-key", "tskey-", f"(?:[a-z]{{3,8}}-)?{_ALNUM}{{6,24}}-{_ALNUM}{{20,}}"),
    _token("age-key", "AGE-SECRET-KEY-1", "[A-Z0-9]{58}"),
    _token("aws-bedrock-key", "bedrock-api-key-", f"{_BASE64}{{28,}}"),
    _token("aws-appsync-key", "da2-", f"[a-z0-9]{{26}}{_END}"),
    _token("alibaba-key-id", "LTAI", f"{_ALNUM}{{16,20}}{_END}"),
    _token("akamai-token", "akab-", "[a-z0-9]{16}-[a-z0-9]{16}"),
    _token("square-token", "sq0atp- sq0csp-", f"{_URLSAFE}{{22,}}"),
    _token("meta-token", "EAA IGQVJ", f"{_URLSAFE}{{61,}}"),
    _token("braintree-token", "access_token$production$", r"[a-z0-9]{16}\$[a-z0-9]{32}"),
    _token("docker-swarm-token", "SWMTKN-1- SWMKEY-1-", r"[\w+/-]{43,}"),
    _token("dropbox-token", "sl. sl.u.", f"{_URLSAFE}{{77,}}"),
    _token("dynatrace-token", "dt0c01. dt0s01. dt0s02.", r"[A-Z0-9]{24}\.[A-Z0-9]{64}"),
    _token("nuget-key", "oy2", f"[a-z0-9]{{43}}{_END}"),
    _token("new-relic-key", "NRAK- NRII-", f"{_URLSAFE}{{25,}}"),
    _token("airtable-token", "pat", rf"{_ALNUM}{{14}}\.{_HEX}{{64}}"),
    _token("github-token", "ghs_", r"\d{1,20}_eyJ[\w.-]{30,}"),
    _token("paseto", "v2.local. v4.local. k4.local. k4.secret.", f"{_URLSAFE}{{40,}}"),
    _token("private-key", "LS0tLS1CRUdJTiB", _ENCODED_KEY),
    _after("terraform-token", ".atlasv1.", r"(?P<label>\.atlasv1\.)", f"{_URLSAFE}{{60,}}"),
    _after("azure-secret", "8Q~", "(?P<label>8Q~)", r"[\w~.-]{31,34}"),
    _rule("azure-key", "JQQJ99", f"(?P<value>{_ALNUM}{{52}}JQQJ99{_ALNUM}{{26}})", reach=52),
    _rule("mailchimp-key", "-us", rf"{_START}(?P<value>{_HEX}{{32}})-us\d\d?{_END}", reach=32),
    *(_token(name, prefixes, f"{_URLSAFE}{{30,}}") for name, prefixes in _LONG_PREFIXES.items()),
    # The tail is optional so that a long run with no signature is consumed, not retried.
    Rule(
        "jwt",
        ("eyJ",),
        rf"{_START}(?P<value>(?P<label>eyJ)[\w-]{{10,}}+"
        r"(?:\.(?P<body>e[wy][\w-]{8,}+\.[\w-]{20,}))?)",
        is_signed_jwt,
    ),
)

# What may stand between a key's header and its body: escapes, quoting and armour headers.
_KEY_GAP = (
    r"(?:\\{1,4}[nr]|[\s\"',>#\\]|\+(?=[\s\\])"
    r"|(?:Proc-Type|DEK-Info|Version|Comment|Charset): (?:[^\n\\-]|-(?!-)){0,120}+){0,160}+"
)
_PRIVATE_KEY_RULES = (
    _after(
        "private-key",
        "BEGIN ",
        rf"(?P<label>BEGIN (?:[A-Z0-9]{{2,10}} ){{0,2}}PRIVATE KEY(?: BLOCK)?) ?-{{4,5}}{_KEY_GAP}",
        rf"{_BASE64}{{40,}}+(?!\.\.\.|…)",
    ),
    _after(
        "private-key",
        "private-lines:",
        r"(?P<label>Private-Lines:) \d{1,3}" + _KEY_GAP,
        f"{_BASE64}{{40,}}",
    ),
)

# Printable Latin-1 less quotes and the backslash: other scripts put no space after a value.
_VALUE_CHARACTER = r"[!#-&(-\[\]-_a-~\xc0-\xff£§]"
# An unquoted value ends at the next field of a query or a connection string, or at punctuation
# that belongs to the sentence.
_VALUE_END = rf"[&;,][A-Za-z_ ]{{2,24}}=|</|(?<![.])[.,;:)]{{1,2}}(?!{_VALUE_CHARACTER})"
_BARE = rf"(?P<value>(?:(?!{_VALUE_END}){_VALUE_CHARACTER}){{1,512}}+)"
# A quote before a space, a comma or a plus closes the name's own string: `"password=" + x`.
_QUOTED = (
    r"[bru]?\\?(?:\"\"\"|[\"'`“‘「])(?![\s,+.)])"
    rf"(?P<value>(?: |{_VALUE_CHARACTER}){{1,512}}+)\\?[\"'`”’」]"
)

_PASSWORD_NAMES = (
    *("password", "passwd", "passphrase", "pwd", "_pass", "dbpass"),
    *("passwort", "mot de passe", "contraseña", "senha", "пароль", "密码", "密碼"),
    *("パスワード", "비밀번호"),
)
_SECRET_NAMES = ("secret", "secret_key", "secret-key", "secretkey", "secret_key_base")
_KEY_KINDS = ("api", "access", "private", "auth", "signing", "encryption", "master", "app")
_KEY_NAMES = [f"{kind}{separator}key" for kind in _KEY_KINDS for separator in ("_", "-", "")]
_TOKEN_NAMES = ("token", "api key", *_KEY_NAMES, "subscription-key")
# Cursors, counters and compiler passes borrow these names.
_BORROWED_NAMES = (
    *("page.token", "pagetoken", "next.token", "nexttoken", "sync.token", "synctoken"),
    *("continuation.token", "continuationtoken", "idempotency.token", "publickeytoken"),
    *("proxy_pass", "fastcgi_pass", "uwsgi_pass", "first_pass", "second_pass", "render_pass"),
    "user.signingkey",
)
_NOT_A_CREDENTIAL_NAME = "".join(f"(?<!{name})" for name in _BORROWED_NAMES)
# In a sentence, `pwd` is the shell command.
_NOT_A_CREDENTIAL_NAME += "(?!(?<=pwd)`? (?:is|was))"
_STAGE = r"(?:_(?:prod|production|staging|dev|live|\d))?"
_ASSIGNS = (
    # The name may close a quote, a subscript or Markdown emphasis, and carry a type.
    r"[\\\"'`\]*]{0,3}+(?:: ?(?:str|string|String|&str)(?= ?=))?"
    r"(?:[ \t]{0,24}+(?::=|=>|=(?![=~])|:(?!:)|：|是|为|は)(?:\*\*(?= ))?[ \t]{0,24}+"
    r"| (?:(?:for|of|to)(?: [^\s]{1,40}){1,3}? )?(?:is|was|ist|est|es)(?: now| set to)?:? "
    r"|\s{1,40}+value: )"
)


def _assignments(name: str, keys: tuple[str, ...], is_literal: _Test, is_bare: _Test) -> list[Rule]:
    """Return the rules that match a value assigned to a name ending in one of `keys`."""
    label = f"(?P<label>(?iu:{'|'.join(keys)})(?i:{_NOT_A_CREDENTIAL_NAME}{_STAGE}))"
    # An env line, a flag or an XML element: unquoted, and still certainly not a variable.
    setting = r"[A-Z_0-9]{3,40}=|(?<=-)\w{3,40}=|(?<=<)\w{3,40}>[^<\s]{1,512}+</"
    literal = f"(?={setting}){label}[=>](?!=)"
    bare = rf"(?:(?<=--)(?=[\w-]{{3,40}} )(?P<flag>))?{label}(?(flag) [\"']?|{_ASSIGNS})"
    return [
        Rule(name, keys, label + _ASSIGNS + _QUOTED, is_literal),
        Rule(name, keys, literal + _BARE, is_literal),
        Rule(name, keys, bare + _BARE, is_bare),
    ]


_KEY_FLAGS = ("token", "secret", "secret-key", "license-key", "subscription-key", *_KEY_NAMES)
# After a flag: on its line, on a continued one, or as the next item of a JSON or YAML list.
_NEXT_ARGUMENT = r"(?:=|[\"'`]?,?[ \t]{1,8}+|[\"']?,?(?: \\)?\r?\n[ \t]{1,24}+(?:- )?)[\"'`]?"
_AUTHORIZATION = r"(?i:authorization)[\\\"'\]]{0,3} ?[:=,] ?[\\\"'`]{0,2}"
_CONTEXT_RULES = (
    Rule(
        "url-password",
        ("://",),
        rf"(?P<label>://)(?:(?![/:]){_VALUE_CHARACTER}){{0,128}}+:(?!\d{{1,5}}[?#,;)|])"
        rf"(?P<value>(?:(?!/){_VALUE_CHARACTER}){{1,256}})@(?!sha256:)(?=[\w\[$<{{/])",
        is_literal_password,
    ),
    Rule(
        "bearer-token",
        ("bearer ",),
        r"(?P<label>(?i:bearer) )(?P<value>[\w.~+/=|-]{16,512}+…?)",
        is_opaque_token,
    ),
    Rule(
        "authorization-header",
        ("authorization",),
        rf"{_AUTHORIZATION}(?P<label>(?i:token|bot|apikey) )?{_BARE}",
        is_opaque_token,
    ),
    Rule(
        "basic-auth",
        ("authorization",),
        rf"{_AUTHORIZATION}(?P<label>(?i:basic) )(?P<value>{_BASE64}{{8,512}}+=*+)(?!\.\.\.|…)",
        is_basic_credential,
    ),
    Rule(
        "basic-auth",
        ('"auth"', "_auth"),
        rf"(?P<label>\"auth\": ?|(?<!\w)_auth ?= ?)\"?(?P<value>{_BASE64}{{16,512}}+=*)",
        is_basic_credential,
    ),
    Rule(
        "password",
        ("curl ",),
        rf"curl [^\n]{{0,200}}?(?<= )(?P<label>-u|--user)[ =]?[\"']?[\w.@-]{{1,64}}+:{_BARE}",
        is_literal_password,
    ),
    Rule(
        "password",
        ("mysql -", "mysqldump -", "mysqladmin -", "mariadb -"),
        rf"(?:mysql(?:dump|admin)?|mariadb) -[^\n]{{0,120}}?(?<= )(?P<label>-p)[\"']?{_BARE}",
        is_bare_password,
    ),
    Rule(
        "password",
        ("identified by '", "with password '", "PASSWORD '"),
        rf"(?P<label>(?i:identified by|with password)|PASSWORD) (?='){_QUOTED}",
        is_literal_password,
    ),
    Rule("password", ("password `",), rf"(?P<label>(?i:password)) `{_BARE}`", is_bare_password),
    *_assignments("password", _PASSWORD_NAMES, is_literal_password, is_bare_password),
    *_assignments("secret", _SECRET_NAMES, is_secret_value, is_secret_value),
    *_assignments("api-token", _TOKEN_NAMES, is_opaque_token, is_opaque_token),
    Rule(
        "api-token",
        _KEY_FLAGS,
        rf"(?<![\w-])-[\w-]{{0,23}}?(?P<label>(?i:(?:{'|'.join(_KEY_FLAGS)})"
        rf"{_NOT_A_CREDENTIAL_NAME})){_NEXT_ARGUMENT}{_BARE}",
        is_flagged_key,
        reach=24,
    ),
)

# Most specific first: of two rules that find the same value, the first names it.
FORMAT_RULES = (*_PROVIDER_RULES, *_PRIVATE_KEY_RULES)
RULES = (*FORMAT_RULES, *_CONTEXT_RULES)
