"""The wordings of Spanish."""

from fleet_memory.capture.phrases.language import Language

_LATER = (
    r"para (?:el futuro|siempre|mas adelante|despues|(?:la|las) proximas?(?: \w+)?"
    r"|(?:futuras|otras|las siguientes) \w+)"
    r"|para otr[oa]s? (?:dia|vez|sesion)\w*|(?:de ahora |de aqui )?en adelante"
    r"|a partir de (?:ahora|hoy)|en (?:el futuro|(?:futuras|proximas|las proximas) \w+)"
    r"|de cara al futuro|a futuro|permanente\w*"
)
SPANISH = Language(
    script="[a-z]",
    lead=(
        r"por favor|porfa|y|ah|oye|tambien|ademas|por cierto|pero|asi que|ojo|vale|ok"
        r"|quiero que|necesito que|puedes|podrias|podes|me haces el favor de|haz el favor de"
        r"|te pido que"
    ),
    asks=r"^(?:recuerda|recuerde|recorda|recuerdes|recordar|acuerdate|acordate|memoriza|memorices|memorizar)(?:lo|te|telo)?\b"
    r"(?=\s*(?:$|[.,:;!?-])| (?:siempre )?(?:de )?(?:que|q|esto|eso|est[ae]|lo siguiente"
    r"|una cosa|para|en|por favor|porfa|bien)\b)"
    r"|^(?:guard|anot|apunt|anad|agreg|met|registr|grab|pon|almacen|deja|escrib"
    r"|incorpor)\w*\b.{0,50}?\b(?:en|a) (?:tu memoria|tus (?:notas|recuerdos)"
    r"|(?:la )?memoria(?=\s*(?:$|[.,:;!?-]|que|para (?:el futuro|fut|las|la prox)"
    r"|del proyecto|esto|permanente|a largo)))"
    rf"|^(?:guard|anot|apunt|quedate con)\w*(?: (?:esto|eso))? (?:{_LATER})"
    r"|^(?:anota|apunta|anotar|apuntar|anotes|apuntes)(?:te|lo|telo)?(?: por ahi"
    r"| bien)?(?=\s*(?:$|[.,:;!?-])| (?:que|para que|esto|eso|lo siguiente)\b(?! en))"
    r"|^(?:toma|tomar) (?:buena )?nota\b"
    r"|^(?:grabate|guardate|aprendete|metete en la cabeza|quedate con (?:esto|que|eso))"
    r"|^deja(?:lo)? (?:constancia|anotado|apuntado)"
    r"|^no (?:lo olvides|olvides (?:esto|eso|nunca))|^(?:nunca|jamas) (?:lo |te )?olvides"
    r"|^q(?:ue)? no se te olvide\s*(?:$|[.:!]|esto|nunca)"
    r"|\bpa(?:ra)? q(?:ue)? (?:lo |te )?(?:recuerdes|acuerdes)|^para tu memoria"
    r"|^actualiza tu memoria",
    reminds=(
        r"^(?:recuerda|recorda|acuerdate|acordate)\b|^no (?:te )?olvides"
        r"|^(?:ten|tene)(?:lo)? (?:siempre )?(?:esto )?(?:en cuenta|presente|en mente)"
        r"|^que no se te olvide"
    ),
    lasting=rf"\b(?:siempre|nunca|jamas|cada vez|{_LATER})\b",
    keeps=(
        r"\b(?:recuerd[ae]|record[a]|acuerd|acord|memoriz|guard|anot|apunt|registr|conserv"
        r"|reten|grab|no (?:te |lo )?olvid)\w*"
    ),
    beyond=(
        r"\btus? (?:memoria|notas|recuerdos)\b|\brecuerdo permanente"
        r"|\bmemoria (?:permanente|a largo)|\bque te (?:acord|acuerd)\w+"
        r"|\bpara recordar siempre"
        r"|\b(?:proximas?|futuras?|otras?|siguientes?) (?:sesion|conversacion)\w*"
        r"|\b(?:sesiones|conversaciones) futuras|\bpara (?:el futuro|la proxima)\b"
    ),
    passing=(
        r"\bno (?:hace falta que |lo |te )*(?:guardes|recuerdes|anotes|apuntes|memorices)"
        r"|\A(?:que (?!no|te)|por que|como|te acuerdas|recuerdas)"
        r"|\b(?:del|al|el) usuario\b.{0,30}\bsesion"
        r"|\b(?:un momento|de momento|solo para (?:este|esta)|por ahora|esta vez"
        r"|cuando (?:termines|acabes)|al terminar|antes de terminar|para esta tarea|solo hoy"
        r")\b"
    ),
    asks_politely=(
        r"\b(?:puedes|podrias|podes|favor|te importa\w*)\b"
        r"|\b(?:vale|dale|va|ok|si|porfa|por favor|de acuerdo)\?"
    ),
    filler=(
        rf"\b(?:{_LATER}|esto|eso|est[ae]|lo|siguiente|una|cosa|regla|de|bien|siempre|nunca"
        r"|gracias|sesiones|(?:para )?que (?:no (?:quiero|tenga|se te|me)|nos va|luego"
        r"|despues|lo vas|te va|ya van).*)\b"
    ),
    corrects=(
        r"\b(?:ya te (?:lo )?(?:dije|he dicho)|te (?:dije|he dicho) que|cuantas veces"
        r"|a partir de ahora|en adelante|de ahora en mas|cada vez que \w+[ae]s|asi no"
        r"|^otra vez|otra vez (?:has|usaste|pusiste)"
        r"|(?:aqui|en este \w+) (?:usamos|no se|se usa))\b"
        r"|^(?:deja de \w+r|no vuelvas a|nunca \w+[ae]s\b|siempre (?:usa|escribe|pon|haz"
        r"|ejecuta))|^\w+[ae] siempre\b"
        r"|\b(?:no|nunca|siempre) usamos\b"
        r"|\Ano[,.! ]+.{0,80}\b(?:no|nunca|siempre|en vez de|en lugar de)\b"
    ),
    everywhere=r"\b(?:todos (?:mis|los) (?:proyectos|repos\w*)|cualquier (?:proyecto|repo\w*))\b",
    goes_on=r"continua|sigue|prosigue|continuemos|sigamos",
    takes_over=(
        r"\b(?:continu|sig[ua]|retom|termin)\w+.{0,30}?\b(?:donde (?:\w+ ){0,3}?(?:dej|qued"
        r"|par|detuv)\w+|(?:el trabajo|la tarea) de AGENT|lo que AGENT)"
    ),
)
