"""How people ask an agent to remember, correct it, or tell it to carry on, in each language."""

from fleet_memory.capture.phrases.chinese import CHINESE
from fleet_memory.capture.phrases.czech import CZECH
from fleet_memory.capture.phrases.english import ENGLISH
from fleet_memory.capture.phrases.french import FRENCH
from fleet_memory.capture.phrases.german import GERMAN
from fleet_memory.capture.phrases.japanese import JAPANESE
from fleet_memory.capture.phrases.spanish import SPANISH

RESTRICTS = (
    r"\b(?:never|always|don'?t|do not|must|mustn'?t|only|avoid|without|instead|not|no|keep"
    r"|leave|make sure"
    r"|nunca|siempre|solo|sin|debe\w*|nikdy|vzdy\w*|nesmi\w*|musi\w*|jen|pouze|ne\w+(?:ej|uj)|nie|nicht|kein\w*|nur|immer|jamais|toujours|pas)\b"
    r"|不要|不能|不许|必须|只能|别|禁止|ないで|必ず|絶対|だけ"
)
"""The words, in any of the languages, by which a sentence sets a constraint."""
OFTEN_MISTYPED = ("remember", "recuerda", "acuerdate", "zapamatuj")
LANGUAGES = (ENGLISH, SPANISH, CZECH, CHINESE, JAPANESE, GERMAN, FRENCH)
