"""One sync: fetch, merge by revisions, commit on the remote's tip, push with a lease."""

from __future__ import annotations

import contextlib
import random
import shutil
import time
from dataclasses import dataclass, field

from fleet_memory.core import clock
from fleet_memory.core.errors import InvalidInput, StoreUnavailable, describe
from fleet_memory.core.locks import holding
from fleet_memory.core.scrubbing import scrubbed
from fleet_memory.runtime import Runtime
from fleet_memory.sharing.channels import OWN, Channel, Channels
from fleet_memory.sharing.device_key import drop_key, git_environment
from fleet_memory.sharing.format import FORMAT_PATH, format_mark
from fleet_memory.sharing.hub import erase_replaced_history, holding_hub
from fleet_memory.sharing.intake import Intake
from fleet_memory.sharing.mirror import Mirror, Offline, Overtaken, Rejected
from fleet_memory.sharing.sending import Sender
from fleet_memory.store.records import State
from fleet_memory.store.store import Store
from fleet_memory.upkeep.purge import finish_purges

_ROUNDS = 8


@dataclass
class Outcome:
    sent: int = 0
    received: int = 0
    renamed: list[str] = field(default_factory=list)
    """The new names of memories whose name another device had taken."""


def join(store: Store, channel_id: str, url: str) -> None:
    channels = Channels(store.db)
    with holding(store.home.lock("sync"), -1):
        if any(each.url == url and each.id != channel_id for each in channels.all()):
            raise InvalidInput(f"{url} is in use. You and each team need a remote of your own.")
        if not (earlier := channels.get(channel_id)) or earlier.url != url:
            channels.drop(channel_id)
            channels.put(Channel(channel_id, url))


def leave(store: Store, channel_id: str) -> None:
    with holding(store.home.lock("sync"), -1):
        if channel := Channels(store.db).get(channel_id):
            Channels(store.db).drop(channel_id)
            drop_key(store.home, channel.url)
        shutil.rmtree(store.home.mirrors / _folder(channel_id), ignore_errors=True)


def sync(runtime: Runtime, channel_id: str, new_root: bool = False) -> Outcome:
    """A failure is recorded for `status`, and raised."""
    store, channels, outcome = runtime.store, Channels(runtime.store.db), Outcome()
    with holding(store.home.lock("sync"), -1):
        channel = channels.get(channel_id)
        if channel is None:
            raise InvalidInput("Sync is off. `fleet-memory sync --remote URL` joins a remote.")
        channel.tried_at = clock.now()
        channel.wants_new_root |= new_root
        try:
            _exchange(runtime, channel, outcome)
        except Exception as error:  # whatever it is, the worker must back off
            channel.failures += 1
            channel.error, channel.is_offline = (
                scrubbed(describe(error)),
                isinstance(error, Offline),
            )
            raise
        else:
            channel.failures, channel.error, channel.is_offline = 0, "", False
            channel.synced_at = clock.now()
        finally:
            channels.put(channel)
    finish_purges(store)
    return outcome


def _exchange(runtime: Runtime, channel: Channel, outcome: Outcome) -> None:
    store = runtime.store
    if store.db.one("SELECT 1 FROM memories WHERE state = ?", (State.MISSING,)):
        raise InvalidInput("Many memory files vanished. `fleet-memory status` says what to do.")
    env = git_environment(store.home, channel.url, runtime.machine.env)
    mirror = Mirror(store.home.mirrors / _folder(channel.id), channel.url, env)
    for attempt in range(1, _ROUNDS + 1):
        try:
            return _round(store, channel, mirror, outcome)
        except Overtaken:
            if attempt == _ROUNDS:
                raise
            time.sleep(random.uniform(0, 0.05 * attempt))
        except StoreUnavailable:
            if attempt > 1:
                raise
            mirror.start_afresh()  # a kill may have left it with a lock, or half deleted
    return None


def _round(store: Store, channel: Channel, mirror: Mirror, outcome: Outcome) -> None:
    tip, intake, sender = mirror.fetch(), Intake(store, channel, mirror), Sender(store, channel.id)
    intake.take(tip)
    outcome.received += intake.received
    outcome.renamed += intake.renamed
    delivery = sender.prepare()
    count = sum(path.startswith("memories/") for path in delivery.files)
    if intake.lacks_format:
        delivery.files[FORMAT_PATH] = format_mark(channel.id != OWN)
    if delivery.has_a_purge:
        channel.wants_new_root = True
        Channels(store.db).put(channel)
    is_the_hub, refusal = channel.url == str(store.home.hub), None
    # The hub must not be pruned in the middle of a push.
    with holding_hub(store.home) if is_the_hub else contextlib.nullcontext():
        if channel.wants_new_root:
            try:
                tip = mirror.push(tip, delivery.files, new_root=True)
                channel.wants_new_root, delivery.files = False, {}
            except Rejected as error:  # a protected branch still takes the purge itself
                refusal = error
        if delivery.files:
            tip = mirror.push(tip, delivery.files, new_root=False)
    sender.landed(delivery)
    channel.seen_tip = tip
    outcome.sent += count
    if is_the_hub:
        erase_replaced_history(store.home)
    if refusal:
        raise Rejected(
            "Purged text is still in the remote's history. Allow forced pushes to its branch "
            f"fleet-memory. {refusal}"
        )


def _folder(channel_id: str) -> str:
    return f"{channel_id or 'own'}.git"
