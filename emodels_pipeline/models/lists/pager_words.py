"""The words and signs of a pager's links, in some 35 languages. They match text in lower case."""

import re

NEXT = re.compile(
    r"next|\bolder|forward|weiter\b|nächste|naechste|\bvor(?:wärts)?\b|ältere|suivant|siguiente|seguinte|pr[oó]xim|següent"
    r"|successiv|avanti|prossim|volgende|nästa|næste|neste|seuraava|następn|dalej|další|ďalš|következő|următo|înainte"
    r"|sonraki|ileri|sljedeć|sledeć|naslednj|järgmi|nākam|kitas|selanjutnya|berikut|tiếp|\bsau\b|\bслед|далее|дальше"
    r"|впер[её]д|наступн|далі|напред|επόμεν|הבא|التالي|بعدی|अगल|ถัดไป|下一?[页頁]|[后後]一?[页頁]|次(?:[へのペ頁]|\b)|다음"
)
PREVIOUS = re.compile(
    r"prev(?!iew|ent)|newer|\bback\b|zurück|vorherige|neuere|précédent|anterior|precedent|indietro|vorige|föregående|forrige"
    r"|edellinen|poprzedni|předchozí|előző|önceki|\bпред|назад|попередн|הקודם|السابق|上一?[页頁]|前|이전"
)
END = re.compile(
    r"last|first|\bend\b|letzte|erste|derni|premi|[uú]ltim|primer|laatste|послед|конец|[尾末首][页頁]|最[後后初]"
)
MORE = re.compile(r"\b(?:more|mehr|plus|más|mais|altri|meer|więcej)\b|ещ[её]|更多|もっと|더보기")
# What else a link may be the next one of.
OTHER_THING = re.compile(
    r"\b(?:post|article|story|thread|topic|product|day|week|month|year|slide|image|photo|chapter|thema|sujet)\b"
    r"|carousel|slider|swiper|slick|gallery|calendar"
)
FORWARD = re.compile(r"[>›»→▶►▸⟩〉❯⇒＞≫]")
BACKWARD = re.compile(r"[<‹«←◀◄◂⟨〈❮⇐＜≪]")
