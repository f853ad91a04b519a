"""The two kinds of remote that come with fleet-memory. Each is imported only when it is used."""

from fleet_memory.adapters.remote import Remote, RemoteAddress
from fleet_memory.adapters.specs import hookimpl
from fleet_memory.core.remote_urls import PROTOCOLS, SERVER_KEY_PREFIX


@hookimpl(trylast=True)
def fleet_memory_remote(address: RemoteAddress) -> Remote | None:
    if address.key.startswith(SERVER_KEY_PREFIX):
        from fleet_memory.sync.remotes.server import ServerRemote

        return ServerRemote(address)
    if "://" in address.url and address.url.partition("://")[0].lower() not in PROTOCOLS:
        return None
    from fleet_memory.sync.remotes.git import GitRemote

    return GitRemote(address)
