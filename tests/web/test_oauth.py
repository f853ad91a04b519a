import asyncio
import base64
import hashlib
from urllib.parse import parse_qsl, urlsplit

import httpx
import httpx2
import pytest
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata

from mcp import ClientSession

BACK = "http://127.0.0.1:9/back"
VERIFIER = "v" * 50


def query_of(response):
    return dict(parse_qsl(urlsplit(response.headers["location"]).query))


def allow(world, page, **choices):
    code = world.ok("tokens", "sign-in")["code"]
    return query_of(httpx.post(page, data={"decision": "allow", "code": code, **choices}))


class Storage:
    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


def test_the_sdks_client_completes_oauth_and_gets_what_the_owner_chose(world, served):
    world.save("style", "Tabs.", "--scope", "user")
    storage, answer = Storage(), {}

    async def browse(url):
        answer.update(allow(world, httpx.get(url).headers["location"], access="read"))

    async def come_back():
        return AuthorizationCodeResult(**answer)

    async def use():
        url, about = (
            f"{served.url}/mcp",
            OAuthClientMetadata(client_name="Cloud", redirect_uris=[BACK]),
        )
        auth = OAuthClientProvider(url, about, storage, browse, come_back)
        async with (
            httpx2.AsyncClient(auth=auth) as http,
            streamable_http_client(url, http_client=http) as streams,
            ClientSession(*streams) as session,
        ):
            await session.initialize()
            assert len((await session.list_tools()).tools) == 8
            read = await session.call_tool("memory_read", {"name": "style"})
            return read, await session.call_tool("memory_forget", {"name": "style"})

    read, forgot = asyncio.run(use())
    assert ("Tabs." in read.content[0].text, forgot.is_error) == (True, True)
    assert storage.tokens.access_token.encode() not in world.stored_bytes()
    (grant,) = world.ok("tokens")["tokens"]
    world.ok("tokens", "revoke", grant["name"])
    assert served.post_call(storage.tokens.access_token, "memory_index").status_code == 401


class Flow:
    def __init__(self, served):
        self.served = served
        about = {"client_name": "<script>हिन्दी</script>", "redirect_uris": [BACK]}
        self.client = served.request("POST", "/register", json=about).json()["client_id"]

    def authorize(self, **params):
        challenge = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).rstrip(
            b"="
        )
        asked = {
            "client_id": self.client,
            "response_type": "code",
            "code_challenge": challenge.decode(),
        }
        return self.served.request("GET", "/authorize", params=asked | params)

    def page(self):
        return self.authorize().headers["location"]

    def post(self, path, **data):
        return self.served.request("POST", path, data={"client_id": self.client, **data})

    def exchange(self, code, verifier=VERIFIER):
        return self.post(
            "/token", grant_type="authorization_code", code=code, code_verifier=verifier
        )


@pytest.fixture
def flow(served):
    return Flow(served)


def test_consent_needs_the_owners_sign_in_and_preselects_nothing(world, flow):
    page = flow.page()
    shown = httpx.get(page).text
    assert " checked>" not in shown and " checked " not in shown.partition("<form")[2]
    assert "<script>" not in shown and "&lt;script&gt;" in shown
    code, token = (
        world.ok("tokens", "sign-in")["code"],
        world.ok("tokens", "create", "t", "--access=write")["token"],
    )

    def submit(to, **data):
        return httpx.post(to, data={"decision": "allow", **data}).status_code

    assert submit(page, access="write") == submit(page, access="write", code=token) == 403
    assert submit(page, code=code) == 400
    assert submit(page, access="write", code=code) == 303
    assert submit(page, access="write", code=code) == 404
    assert submit(flow.page(), access="write", code=code) == 403
    assert query_of(httpx.post(flow.page(), data={"decision": "deny"}))["error"] == "access_denied"


def test_codes_and_refresh_tokens_work_once_and_only_for_their_client(world, served, flow):
    assert flow.exchange(allow(world, flow.page(), access="read")["code"], "w" * 50).is_error
    assert Flow(served).exchange(allow(world, flow.page(), access="read")["code"]).is_error
    code = allow(world, flow.page(), access="write", conversations="on")["code"]
    first = flow.exchange(code).json()
    assert (first["scope"], flow.exchange(code).is_error) == ("read write conversations", True)
    assert served.post_call(first["refresh_token"], "memory_index").status_code == 401
    refresh = {"grant_type": "refresh_token", "refresh_token": first["refresh_token"]}
    assert Flow(served).post("/token", **refresh).is_error
    second = flow.post("/token", **refresh).json()
    assert flow.post("/token", **refresh).is_error
    assert served.call(second["access_token"], "memory_index")[0]
    flow.post("/revoke", token=second["refresh_token"], client_secret="").raise_for_status()
    assert served.post_call(second["access_token"], "memory_index").status_code == 401


def test_another_resource_or_an_unsafe_redirect_is_refused(served, flow):
    assert (
        query_of(flow.authorize(resource="https://example.invalid/mcp"))["error"]
        == "invalid_target"
    )
    assert flow.authorize(redirect_uri="https://example.invalid/").status_code == 400
    for uri in ("http://example.invalid/back", "javascript:alert(1)"):
        assert served.request("POST", "/register", json={"redirect_uris": [uri]}).status_code == 400


def test_every_redirect_to_a_client_names_the_issuer(world, served):
    about = httpx.get(f"{served.url}/.well-known/oauth-authorization-server").json()
    assert about["authorization_response_iss_parameter_supported"]
    client = httpx.post(about["registration_endpoint"], json={"redirect_uris": [BACK]}).json()
    asked = {"client_id": client["client_id"], "response_type": "code", "code_challenge": VERIFIER}
    page = httpx.get(about["authorization_endpoint"], params=asked).headers["location"]
    assert allow(world, page, access="read")["iss"] == about["issuer"]
    refused = httpx.get(about["authorization_endpoint"], params=asked | {"response_type": "token"})
    assert query_of(refused)["iss"] == about["issuer"]
