from concurrent.futures import ThreadPoolExecutor

SERVERS = 8


def test_eight_servers_saving_at_once_lose_nothing(on_world):
    on_world.ok("config", "set", "writes_per_turn", 0)
    on_world.save("shared", "start")
    servers = [on_world.mcp("claude" if number % 2 else "codex") for number in range(SERVERS)]

    def work(number):
        for turn in range(25):
            servers[number].save(f"s{number}x{turn}", f"text {number} {turn}")
            if turn % 5 == 0:
                edit = {"new": f"line {number} {turn}"}
                servers[number].ok("memory_patch", name="shared", edits=[edit])
                servers[number].ok("memory_search", query="text")

    with ThreadPoolExecutor(SERVERS) as pool:
        list(pool.map(work, range(SERVERS)))
    bodies = {memory["name"]: memory["body"] for memory in on_world.ok("list")}
    assert len(bodies.pop("shared").split("\n")) == 1 + SERVERS * 5
    assert bodies == {f"s{n}x{t}": f"text {n} {t}" for n in range(SERVERS) for t in range(25)}
    assert len(list(on_world.store.glob("memories/**/*.md"))) == SERVERS * 25 + 1
    assert len(on_world.found("text", "--limit", 500)) == SERVERS * 25


def test_of_eight_servers_racing_for_one_name_exactly_one_wins(on_world):
    servers = [on_world.mcp() for _ in range(SERVERS)]

    def attempt(number):
        return servers[number].call("memory_save", name="n", description="d", body=str(number))[0]

    with ThreadPoolExecutor(SERVERS) as pool:
        failures = list(pool.map(attempt, range(SERVERS)))
    assert failures.count(False) == 1
    assert on_world.ok("show", "n")["body"] == str(failures.index(False))
