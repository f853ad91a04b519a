"""The wordings of Czech."""

from fleet_memory.capture.phrases.language import Language

_LATER = (
    r"(?:pro|na|i pro) priste|do budoucna|napriste|priste|natrvalo|nastalo|navzdy|napor[a]d"
    r"|od ?ted|od nynejska|trvale|dlouhodobe"
    r"|(?:pro|na|do|v) (?:vsechny |vsech )?(?:dalsi|pristi|budouci)\w* \w+|na pozdeji"
)
CZECH = Language(
    script="[a-z]",
    lead=(
        r"prosim(?: te)?|a|jo|jeste|taky|take|hele|mimochodem|tak|ale|btw|dobre|hlavne|to"
        r"|na to|uz|tohle|toto|tuhle vec"
    ),
    asks=(
        r"^(?:za)?pamatuj(?:te)?\b(?! na\b)|\bsi (?:\w+ ){0,3}?(?:za)?pamatuj\b"
        r"|^zapamatovat(?: si)?\s*(?:$|[.:!])|\bsi (?:to )?za usi"
        r"|\b(?:muzes si|mohla? (?:bys si|by sis)|muzete si) (?:\w+ ){0,3}?(?:zapamatovat"
        r"|poznamenat|pamatovat|zapsat|ulozit|poznacit)"
        r"|\b(?:abys|aby sis) (?:\w+ ){0,3}?(?:za)?pamat\w+"
        r"|\bat si (?:\w+ ){0,3}?(?:za)?pamatujes"
        r"|^(?:poznamenej|zapis|poznac|zaznamenej|uloz|zanes|uchovej)(?:te)? si\b"
        r"|\bsi (?:\w+ ){0,2}?(?:poznamenej|zapis|poznac|uloz)\b"
        r"|^(?:uloz|zapis|pridej|dej|zanes|hod)\b.{0,40}?\bdo (?:sve |svoji |trvale "
        r"|dlouhodobe )?(?:pameti|memory)(?=\s*(?:$|[.,:;!?-]|ze|pro|na|at))"
        r"|^(?:k zapamatovani|do pameti|pro priste si)|^nikdy (?:na to )?nezapom"
        r"|\bvryj (?:\w+ ){0,2}do pameti"
    ),
    reminds=(
        r"\bnezapom(?:en|inej)\b|^udelej si .{0,30}poznamku"
        r"|^(?:mej|ber|drz) (?:\w+ ){0,5}?(?:na pameti|v pameti|v potaz|na vedomi)"
        r"|^pamatuj na|^mysli na"
    ),
    lasting=rf"\b(?:vzdy\w*|nikdy|pokazde|{_LATER})\b",
    keeps=(
        r"\b(?:(?:za)?pamat(?:uj|ova)|uloz|zapi[s]|zapsa|poznam|poznac|uchov|nezapom"
        r"|do (?:\w+ )?pameti)\w*"
    ),
    beyond=(
        r"\b(?:tve|tvoji|sve|svoji|dlouhodobe|trvale) pameti"
        r"|\b(?:kdyby sis|si musis|by sis mel)\b"
        r"|\b(?:dalsi|pristi|budouci)\w* (?:sezeni|relac|konverzac|session)\w*"
        r"|\b(?:pro priste|do budoucna)\b"
    ),
    passing=(
        r"\A(?:co|proc|jak|pamatujes)\b"
        r"|\b(?:neukladej|nepamatuj|nezapisuj|nemusis si|jen pro (?:tenhle|tento|tuhle)"
        r"|na chvili|zatim|prozatim|tentokrat|az (?:skoncis|to dodelas|budes hotov\w*)"
        r"|pro (?:tenhle|tento) ukol|jen dnes|do promenne)\b"
    ),
    asks_politely=r"\b(?:muzes|mohla? bys?|muzete|slo by)\b|\b(?:jo|ano|ok|prosim)\?",
    filler=(
        rf"\b(?:{_LATER}|si|to|tohle|toto|tuhle|jednu|vec|nasledujici|pravidlo|i|do pameti"
        r"|diky|dekuji|dobre|laskave|(?:at|abych|abys) (?:\w+ ){0,3}ne\w+.*)\b"
    ),
    corrects=(
        r"\b(?:uz jsem ti (?:to )?rikal\w*|rikal\w* jsem|kolikrat|^zase|proc porad"
        r"|pokazde,? kdyz|uz nikdy|tady se pouziva|takhle ne|u nas se|zase (?:jsi|sis?)"
        r"|od ?ted|priste)\b|^(?:prestan|uz (?:nikdy )?ne\w+(?:ej|uj|is)\b|nikdy ne\w+"
        r"|vzdy(?:cky)? \w+(?:ej|uj|is)\b)"
        r"|\bnepouzivame\b|\Ane[,.! ]+.{0,80}\b(?:ne\w*|misto|vzdy\w*|pouzivame)\b"
    ),
    everywhere=r"\b(?:vsech|vsechny|kazdem) (?:mych |moje |me )?(?:projekt|repo)\w+",
    goes_on=r"pokracuj|pokracujme|pokracuj v praci|jed dal",
    takes_over=(
        r"\b(?:pokracuj|navaz|dokonci|prevezmi)\w*.{0,30}?\b(?:kde (?:\w+ ){0,3}?(?:skoncil"
        r"|prestal)\w*|(?:po|od|praci|co) AGENT)"
    ),
)
