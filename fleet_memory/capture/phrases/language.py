"""What is known of one language's wordings.

The patterns are matched against one sentence in lower case, without accents on Latin letters. `^`
stands for the start of any clause, after words such as "please" and "also".
"""

from typing import NamedTuple


class Language(NamedTuple):
    script: str
    """A character of the language's script. Without one in a prompt, its patterns are not used."""
    lead: str
    """The words that may come before an imperative."""
    asks: str
    """A request to remember."""
    reminds: str
    """A reminder, which asks to remember only beside a `lasting` phrase."""
    lasting: str
    keeps: str
    """Any word for keeping, which asks to remember beside a phrase of `beyond`."""
    beyond: str
    """The agent's own memory, or its later sessions."""
    passing: str
    """What shows that it is about the task at hand, or a recollection."""
    asks_politely: str
    """A request in the form of a question."""
    filler: str
    """The words of a request that say nothing of its fact."""
    corrects: str
    everywhere: str
    goes_on: str
    """A whole prompt that only says to continue."""
    takes_over: str
    """A request to continue another session's work."""
    features: str = "(?!)"
    """What shows that a program is to remember, unless the request opens with "remember that"."""
