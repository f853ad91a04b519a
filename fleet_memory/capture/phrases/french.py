"""The wordings of French."""

from fleet_memory.capture.phrases.language import Language

FRENCH = Language(
    script="[a-z]",
    lead=r"et|aussi|stp|s'il te plait|au fait|merci de|peux.tu",
    asks=(
        r"^(?:retiens|retenir|memoriser?)(?:.le)?(?: bien)?(?=\s*(?:$|[.,:;!])| (?:qu|ca"
        r"|cela|ceci|pour))"
        r"|^(?:souviens|rappelle).toi(?: bien)?(?=\s*(?:$|[.,:;!])| (?:qu|de ca|de cela))"
        r"|^souviens.t'en"
        r"|^(?:garde|enregistre|ajoute|note)\b.{0,20}\b(?:en|dans ta|a ta) memoire(?=\s*(?:$"
        r"|[.,:;!]|qu|pour))"
    ),
    reminds=r"^n'oublie (?:pas|jamais)",
    lasting=r"\b(?:toujours|jamais|desormais|dorenavant|a l'avenir)\b",
    keeps=r"\b(?:retiens|retenir|memoris|enregistr|note|garde|souviens)\w*",
    beyond=r"\b(?:ta memoire|tes notes|prochaines? (?:sessions?|fois))\b",
    passing=r"\b(?:cette fois|pour l'instant|quand tu auras fini)\b",
    asks_politely=r"\b(?:peux|pourrais).tu\b",
    filler=r"\b(?:ca|cela|ceci|de|bien|pour (?:la suite|plus tard|la prochaine fois))\b",
    corrects=(
        r"\b(?:desormais|dorenavant|je t'ai (?:deja )?dit)\b|^arrete d"
        r"|^n'utilise (?:jamais|plus)"
    ),
    everywhere=r"\btous (?:mes|les) projets\b",
    goes_on=r"poursuis|reprends",
    takes_over=r"\b(?:reprends|continue)\b.{0,12}\bou .{0,24}arret",
)
