"""Files as a device would push them, and the requests that carry them."""

import json

from fleet_memory.core.ids import new_id
from fleet_memory.sync.records import hold_path, memory_path, project_path

SHOP, BANK = "example.invalid/acme/shop", "example.invalid/acme/bank"


def text(body, name=""):
    about = {"name": name or f"n{new_id()}", "description": body[:80], "body": body}
    about |= {"type": "project", "pinned": False, "links": [], "agents": []}
    return about | {"created": 1, "updated": 1, "origin": ""}


def memory(place, body="Some text.", id_=None, state="live", name="", **more):
    id_ = id_ or new_id()
    file = {"id": id_, "place": place, "state": state, "lineage": [new_id()]}
    return {memory_path(id_): json.dumps(file | {"text": text(body, name)} | more)}


def project(id_, *remotes):
    aliases = [f"remote:{each}" for each in remotes]
    return {project_path(id_): json.dumps({"id": id_, "name": "p", "aliases": aliases})}


def hold(place, body="Some text.", memory_id=None):
    change = {"memory_id": memory_id or new_id(), "place": place, "text": text(body)}
    file = {"id": new_id(), "author": ["claude"], "reason": "r", "changes": [change]}
    return {hold_path(file["id"]): json.dumps(file)}


def post(server, key, route, **body):
    return server.request("POST", route, key, json=body)


def push(server, key, files, space="own"):
    cursor = post(server, key, f"/v1/{space}/changes").json().get("cursor", "")
    return post(server, key, f"/v1/{space}/push", cursor=cursor, files=files)
