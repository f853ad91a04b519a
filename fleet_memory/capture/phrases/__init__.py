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
LIMITS = (
    r"(?:but|only|unless|except|however|never|not|don'?t|do not|pero|solo|salvo|excepto|nunca|ale"
    r"|jen|pouze|krome|nikdy|aber|nur|nie|mais|sauf|jamais)\b|但|不过|只有|除非|不要|ただし|でも"
)
"""The openings by which a sentence narrows the one before it."""
QUALIFIES = (
    r"\b(?:never|always|only|unless|instead|otherwise|though|as long as|nunca|siempre|en su lugar"
    r"|nikdy|vzdy\w*|misto toho|stattdessen)\b|改用|代わりに"
)
FIRST_STEP = r"(?:first|primero|nejdriv\w*|nejprve|zuerst|d'abord)\b|首先|まず"
NEXT_STEP = (
    r"(?:then|next|after\w*|second\w*|third\w*|finally|last\w*|luego|despues|por ultimo|pak|potom"
    r"|nakonec|dann|puis|ensuite)\b|然后|最后|次に|最後に"
)
NEW_TASK = r"(?:now|anyway|ok|okay|please|ahora|ted|nyni|jetzt|maintenant)\b|现在|では|それでは"
REVISES = (
    r"\A(?!.*\b(?:also|too|as well|tambien|take|taky)\b|.*[还也])\W*(?:(?:oh|ah)\W+)?"
    r"(?:(?:actually|correction|sorry|oops|(?:no )?wait|en realidad|perdon|correccion|vlastne"
    r"|oprava)\b|(?:no|update)\s*[,:.!-]|其实|更正|やっぱり|訂正)"
)
"""The opening by which a request takes back an earlier one, unless it says that it adds to it."""
OFTEN_MISTYPED = ("remember", "recuerda", "acuerdate", "zapamatuj")
LANGUAGES = (ENGLISH, SPANISH, CZECH, CHINESE, JAPANESE, GERMAN, FRENCH)
