"""The wordings of German."""

from fleet_memory.capture.phrases.language import Language

GERMAN = Language(
    script="[a-z]",
    lead=r"bitte|und|ach|ubrigens|auch|also|das",
    asks=(
        r"^merke? (?:es |das )?dir\b|^(?:notiere?|speichere?) (?:es |das )?dir\b"
        r"|\b(?:kannst|konntest) du dir (?:\w+ ){0,3}?merken|^merke?n?\s*:"
        r"|^speichere?\b.{0,30}\b(?:deinem|im) gedachtnis"
    ),
    reminds=r"^denke? (?:\w+ )?(?:daran|dran)|^vergiss (?:nicht|nie)",
    lasting=r"\b(?:immer|nie|niemals|ab jetzt|ab sofort|in zukunft|kunftig)\b",
    keeps=r"\b(?:merk|speicher|notier|behalt)\w*",
    beyond=(
        r"\bdein\w* (?:gedachtnis|notizen)"
        r"|\b(?:kunftige|nachste|zukunftige)n? (?:sitzung|session)|\bfur die zukunft"
    ),
    passing=r"\b(?:diesmal|vorerst|wenn du fertig)\b",
    asks_politely=r"\b(?:kannst|konntest) du\b",
    filler=r"\b(?:das|es|dies|folgendes|fur (?:die zukunft|spater|s nachste mal)|gut)\b",
    corrects=(
        r"\b(?:ab jetzt|ab sofort|habe? dir (?:doch |schon )+gesagt|wie oft noch)\b|^hor auf"
        r"|^(?:verwende|benutze|nutze) (?:nie|immer)"
    ),
    everywhere=r"\b(?:allen?|jedem) (?:meinen? )?projekt\w*",
    goes_on=r"weiter|mach weiter|weitermachen",
    takes_over=r"\bweiter\b.{0,12}\bwo (?:\w+ ){1,3}aufgehort",
)
