"""A company's certificate authority and proxy, and its settings for the model's download."""

import json
import ssl
import sys
from pathlib import Path

import pytest
import trustme

from fleet_memory.adapters.remote import RemoteAddress
from fleet_memory.adapters.text_model import ModelFailed
from fleet_memory.documents import web
from fleet_memory.llm.chat_endpoint import ChatEndpoint
from fleet_memory.recall.profiles import hub_cache, may_download
from fleet_memory.sync.remotes.server import ServerRemote
from support.chat_server import ChatServer
from support.proxy import Proxy
from support.site import Site

HOST = "docs.example.invalid"


@pytest.fixture
def authority(world):
    """Gives the file of a new authority, which nothing trusts, and a server's context from it."""
    made, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    made.issue_cert("127.0.0.1", HOST).configure_cert(context)
    made.cert_pem.write_to_path(file := world.root / "ca.pem")
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        world.env.pop(name, None)
    return str(file), context


@pytest.mark.parametrize("told_by", ["system", "SSL_CERT_FILE"])
def test_every_client_trusts_the_companys_authority(world, authority, monkeypatch, told_by):
    file, context = authority
    with Site(tls=context) as site, ChatServer(context) as chat:
        page, chat.answer = site.page("/", "A quokka."), "Hello."
        url = chat.url.replace("http:", "https:")
        if told_by != "system":
            world.env[told_by] = file
        elif sys.platform == "linux":
            assert "CERTIFICATE" in world.refused("documents", "add", page)
            monkeypatch.setattr(
                ssl.SSLContext, "set_default_verify_paths", lambda c: c.load_verify_locations(file)
            )
        else:
            pytest.skip("only OpenSSL's store can be given another authority for one test")
        with world.entered():
            with ChatEndpoint(url) as endpoint:
                assert endpoint.reply([], []).text == "Hello."
            assert ServerRemote(RemoteAddress(url, "key", world.root, {})).account()
        world.ok("documents", "add", page)
    assert b"quokka" in world.stored_bytes()


def test_a_missing_file_of_certificates_is_named(world):
    with (
        world.entered(env={"SSL_CERT_FILE": "/absent"}),
        pytest.raises(ModelFailed, match="SSL_CERT_FILE"),
    ):
        ChatEndpoint("https://127.0.0.1:1")


@pytest.fixture
def no_dns(monkeypatch):
    """As in a network where only the proxy looks up outside names."""
    look_up = web.socket.getaddrinfo

    def only_numbers(host, port, *args, **how):
        return look_up(host, port, type=web.socket.SOCK_STREAM, flags=web.socket.AI_NUMERICHOST)

    monkeypatch.setattr(web.socket, "getaddrinfo", only_numbers)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_web_document_comes_through_the_proxy(world, authority, no_dns, scheme):
    file, context = authority
    with Site(tls=scheme == "https" and context) as site, Proxy(site.server_port) as proxy:
        site.page("/guide", "A quokka.")
        world.env |= {f"{scheme.upper()}_PROXY": proxy.url, "SSL_CERT_FILE": file}
        add = ("documents", "add", f"{scheme}://{HOST}/guide")
        assert "cannot be found" in world.refused(*add, env={"NO_PROXY": "example.invalid"})
        world.ok("documents", "add", site.page("/here", "A wombat."))
        assert proxy.asked == []
        world.ok(*add)
    assert b"quokka" in world.stored_bytes() and all(HOST in each for each in proxy.asked)


def test_a_proxy_is_no_way_from_a_public_address_to_a_private_one(world, no_dns):
    with Site() as site, Proxy(site.server_port) as proxy:
        inner, world.env["HTTP_PROXY"] = site.page("/inner", "Internal."), proxy.url
        for target in (inner, "http://wiki/inner", "http://app.localhost./inner"):
            site.redirect("/go", target)
            assert "private" in world.refused("documents", "add", f"http://{HOST}/go")
    assert set(site.visits) == {"/go"}


@pytest.mark.parametrize(
    "env",
    [
        {"HUGGINGFACE_HUB_CACHE": "~/old", "HF_HOME": "/hf", "TRANSFORMERS_OFFLINE": "1"},
        {"HUGGINGFACE_HUB_CACHE": "/old", "HF_HUB_CACHE": "${DISK}/new", "DISK": "/disk"},
        {"HF_HOME": "$HOME/hf", "HF_HUB_OFFLINE": "0", "TRANSFORMERS_OFFLINE": "1"},
        {"XDG_CACHE_HOME": "/cache", "HF_HUB_OFFLINE": "yes"},
    ],
)
@pytest.mark.quick_first(1)
def test_the_cache_and_offline_mode_are_the_hub_clients_own(world, env):
    del world.env["HF_HUB_OFFLINE"]
    show = "print(json.dumps([hub.HF_HUB_CACHE, hub.HF_HUB_OFFLINE]))"
    program = f"import json, huggingface_hub.constants as hub; {show}"
    theirs = json.loads(world.spawn("-c", program, command=[sys.executable], env=env).stdout)
    env = world.env | env
    assert [hub_cache(env), not may_download("some/model", env)] == [
        Path(theirs[0]).absolute(),
        theirs[1],
    ]
