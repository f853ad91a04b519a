"""The words of everyday talk about software, none of which gives anything away by itself.

A word that is missing here is only masked more often than it needs to be.
"""

_WORDS = """
    access account add address admin allow already always another answer anything api app
    application around ask available back backend backup base branch browser bug build cache call
    change check class client cloud cluster com command commit company config configuration connect
    connection container copy create credential current customer data database day default delete
    deploy deployment dev development different directory doc document documentation domain email
    endpoint environment error everything example feature field file find first fix folder
    following frontend function get give help host http important information install instance
    instead internal issue job keep know last let library like line link list local localhost log
    login look machine mail main make may message method mode model module month must name need net
    network never new next note now number off old one open org out over package page path
    personal plan please port private probably problem prod production project public put query
    question read real release remote repo report repository request response result review run
    script see send server service session set setting share sign site something source stage
    staging start state still support system table take task team tell test text thing time today
    together token tomorrow tool try two type update url use user username value version want way
    web website week without work write www year yesterday
"""
_ORDINARY = frozenset(_WORDS.split())


def is_ordinary(word: str) -> bool:
    folded = word.casefold()
    stems = (folded.removesuffix(ending) for ending in ("", "s", "es", "ed", "d", "ing"))
    return not _ORDINARY.isdisjoint((*stems, folded.removesuffix("ing") + "e"))
