"""After any prompts and rewinds, what is live is what the user last had before them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleet_memory.adapters import transcripts as said
from fleet_memory.adapters.manager import Plugins
from fleet_memory.capture.branches import Branches
from support.fuzzing import fuzzed

pytestmark = [pytest.mark.slow, pytest.mark.fuzz]

AT = "2026-01-31T10:00:00Z"


def claude(role, id_, parent):
    about = {"uuid": id_, "parentUuid": parent, "timestamp": AT}
    content = id_ if role == "user" else [{"type": "text", "text": id_}]
    return {"type": role, "message": {"content": content}} | about


def codex(role, id_, _):
    kind = "user_message" if role == "user" else "agent_message"
    return {"type": "event_msg", "timestamp": AT, "payload": {"type": kind, "message": id_}}


def gemini(role, id_, _):
    return {"id": id_, "type": "user" if role == "user" else "gemini", "content": id_}


def qwen(role, id_, parent):
    return {"type": role, "uuid": id_, "parentUuid": parent, "message": {"parts": [{"text": id_}]}}


def pi(role, id_, parent):
    message = {"role": role, "content": [{"type": "text", "text": id_}]}
    return {"type": "message", "id": id_, "parentId": parent, "message": message}


def rewind_records(agent, id_, last_kept, gone):
    """Claude Code and pi write none: the next prompt names an earlier parent."""
    rolled_back = {"type": "thread_rolled_back", "num_turns": len(gone) // 2}
    return {
        codex: [{"type": "event_msg", "payload": rolled_back}],
        gemini: [{"$rewindTo": gone[0]}],
        qwen: [{"type": "system", "subtype": "rewind", "uuid": id_, "parentUuid": last_kept}],
    }.get(agent, [])


@pytest.mark.parametrize("agent", [claude, codex, gemini, qwen, pi], ids=lambda f: f.__name__)
def test_the_live_turns_are_those_that_were_not_taken_back(agent):
    reader = Plugins().agent(agent.__name__).transcripts

    @fuzzed()
    @given(st.lists(st.sampled_from([0, 0, 0, 1, 2, 5]), max_size=10))
    def check(turns_taken_back):
        records, live = [], []
        for number, count in enumerate([0, *turns_taken_back]):
            kept = max(len(live) - 2 * count, 2)  # a chain that begins anew is no sure rewind
            live, gone = live[:kept], live[kept:]
            parent = live[-1] if live else None
            if gone and (told := rewind_records(agent, f"r{number}", parent, gone)):
                records, parent = records + told, f"r{number}"
            prompt, answer = f"p{number}", f"a{number}"
            records += [agent("user", prompt, parent), agent("assistant", answer, prompt)]
            live += [prompt, answer]
        branches, read = Branches({}), [list(reader.events(each)) for each in records]
        for position, events in enumerate(read):
            branches.take(events, position)
        rewound = branches.rewound()
        standing = (each for at, events in enumerate(read) if at not in rewound for each in events)
        assert [each.text for each in standing if isinstance(each, said.Said)] == live

    check()


IDS = st.sampled_from(["", "a", "b", "c", "d"])
EVENTS = st.one_of(
    st.builds(said.Placed, IDS, IDS, st.sampled_from(["prompt", "message", ""])),
    st.builds(said.Said, st.sampled_from(["user", "assistant"]), IDS, IDS),
    st.builds(said.Rewound, IDS, IDS, st.none() | st.integers(-1, 3), IDS, st.integers(-1, 9)),
)


@fuzzed()
@given(st.lists(st.lists(EVENTS, max_size=2), max_size=8))
def test_no_tangle_of_records_costs_the_last_prompt(records):
    branches = Branches({"a": 0})
    for position, events in enumerate([*records, [said.Said("user", "The last one.", "z")]]):
        branches.take(events, position)
    rewound = branches.rewound()
    bounds = [each for stretch in rewound for each in stretch]
    assert len(records) not in rewound and bounds == sorted(bounds)
