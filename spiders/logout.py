"""Telling the link that logs out. It must not be followed, and a page that has it was shown to a member."""

import re

from lxml.html import HtmlElement

_URL = re.compile(r"(?i)(?:(?:^|[/?&=])(?:log|sign)[-_]?(?:out|off)|[-_.]logout)(?:$|[/?&=.#])")
_LABEL = re.compile(
    r"(?i)\W*(?:(?:log|sign)[ -]?(?:me )?(?:out|off)|abmelden|ausloggen|(?:se |me )?déconne(?:xion|cter)"
    r"|cerrar sesión|salir|sair|terminar sessão|esci|disconnetti|uitloggen|logg?a? u[td]|kirjaudu ulos"
    r"|wyloguj(?: się)?|odhlásit(?: se)?|çıkış(?: yap)?|вы(?:йти|ход)|ログアウト|退出(?:登录)?|登出|로그아웃)"
    r"\W*(?:\(.*\)\W*)?"
)


def is_logout_url(url: str) -> bool:
    return bool(_URL.search(url))


def logs_out(element: HtmlElement) -> bool:
    """Judge a link, a button or a form, by where it leads and by its label."""
    labels = (element.text_content(), element.get("title", ""), element.get("aria-label", ""))
    return is_logout_url(element.get("href") or element.get("action", "")) or any(map(_LABEL.fullmatch, labels))


def offers_logout(tree: HtmlElement) -> bool:
    return any(map(logs_out, tree.iter("a", "button", "form")))
