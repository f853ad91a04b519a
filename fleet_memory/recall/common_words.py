"""Words that prompts are full of, whatever they are about."""

# They steer a conversation and name no subject: "ok, go ahead", "thanks, try again".
FILLER = frozenset(
    """actually agreed ah ahead alright anyway awesome bit carry cheers continue cool correct
    definitely done dont exactly fine finish go going good got great hello hey hi hm hmm im k keep
    kk let lets lgtm like looks maybe nah never next nice nope now oh ok okay perfect please pls plz
    proceed really rest resume retry right sense sorry sounds start still stop sure thank thanks
    thats thing things think thx try ty undo wait way well whats wow yea yeah yep yes yup""".split()  # noqa: SIM905
)

# They say what to do or that something broke, and so only hint at the subject.
GENERIC = frozenset(
    """add added app bug call called cannot cant change check class code create current data
    doesnt error errors explain fail failed failing fails file files find first fix found function
    get give help instead last line little look make many method missing module most much name
    need needs new one open put py recent remove rename replace return run running same see set
    show simple small something src take tell test tests three time traceback ts two type up
    update use used using value want without wont work working works write wrong""".split()  # noqa: SIM905
)
