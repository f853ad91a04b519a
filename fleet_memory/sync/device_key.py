"""What a device keeps in private files, which outlive a lost database.

Those are the keys to hubs and team servers, the codes of encrypted remotes, and a runner's project.
"""

from dataclasses import replace
from pathlib import Path

from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.ids import digest
from fleet_memory.core.remote_urls import SERVER_KEY_PREFIX, split_team_url
from fleet_memory.platform import files
from fleet_memory.platform.home import Home
from fleet_memory.store.remotes import PERSONAL
from fleet_memory.store.store import Store

_ATTACHED = ".attached"


def check_key(url: str, key: str) -> None:
    if not (key.isascii() and key.replace("_", "").replace("-", "").isalnum()):
        raise InvalidInput(
            "That is no device key. `fleet-memory devices add` on a hub prints one, and so does "
            "`fleet-memory team-server keys add`."
        ).at("key")
    if not url.startswith(("http://", "https://")):
        raise InvalidInput("A key is for the http or https address of a hub or a team server.")


def keep_key(home: Home, url: str, key: str) -> None:
    check_key(url, key)
    files.write_atomically(_file(home, url), f"{key} {url}".encode())


def key_for(home: Home, url: str) -> str:
    """Return the key for a URL. A team on a server may go by the key to that server."""
    keys = device_keys(home)
    of_server = keys.get(split_team_url(url)[0], "")
    return keys.get(url) or (of_server if of_server.startswith(SERVER_KEY_PREFIX) else "")


def keep_code(home: Home, url: str, code: str) -> None:
    files.write_atomically(_code_file(home, url), code.encode())


def code_for(home: Home, url: str) -> str:
    return (files.read_if_present(_code_file(home, url)) or b"").decode().strip()


def drop_key(home: Home, url: str) -> None:
    _file(home, url).unlink(missing_ok=True)


def release_key(store: Store, url: str) -> None:
    """Drop the keys of a remote that was left, except one that a joined remote goes by."""
    home, in_use = store.home, [each.url for each in store.remotes.all()]
    keys, server = device_keys(home), split_team_url(url)[0]
    needed = {each if each in keys else split_team_url(each)[0] for each in in_use}
    is_a_server = keys.get(server, "").startswith(SERVER_KEY_PREFIX)
    for each in {url, server if is_a_server else url} - needed:
        drop_key(home, each)


def device_keys(home: Home) -> dict[str, str]:
    """Return this device's keys, by the address of the device that each is for."""
    found = (file.read_text("utf-8").partition(" ") for file in sorted(home.keys.glob("[!.]*")))
    return {url: key for key, _, url in found}


def _file(home: Home, url: str) -> Path:
    return home.keys / digest(url)[:16]


def _code_file(home: Home, url: str) -> Path:
    return home.keys / f".code-{digest(url)[:16]}"


def keep_attachment(home: Home, project: str) -> None:
    """Record the project, or with "" that the home is no runner's."""
    if project:
        files.write_atomically(home.keys / _ATTACHED, project.encode())
    else:
        (home.keys / _ATTACHED).unlink(missing_ok=True)


def recover_attachment(store: Store) -> None:
    """Give the project back to the remotes that a rebuilt database has rejoined."""
    if project := (files.read_if_present(store.home.keys / _ATTACHED) or b"").decode():
        remotes = store.remotes
        with store.transaction():
            own = remotes.get(PERSONAL)
            for each in remotes.all() if own and not own.project else ():
                remotes.put(replace(each, project=project))
