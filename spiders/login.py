"""Logging in by a site's own form."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias
from urllib.parse import urljoin, urlsplit

from lxml.html import FormElement
from scrapy import FormRequest, Request
from scrapy.http import HtmlResponse, Response
from scrapy.utils.response import get_base_url

from emodels_pipeline.config.fetch import LoginSettings
from emodels_pipeline.document.page import site_of
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.spiders.polite import UNCHECKED

Download: TypeAlias = Callable[[Request], Awaitable[Response]]

_BUTTONS = ".//input[@type='submit'] | .//button[not(@type) or @type='submit']"


class LoginError(EmodelsError):
    def __init__(self, login: LoginSettings, cause: str) -> None:
        super().__init__(f"The login at {login.url} failed: {cause}. Check `login` in the target's settings.")


async def post_form(login: LoginSettings, download: Download) -> None:
    """Fill in the form and send it. Raises `LoginError` if it plainly refuses."""
    # The user has named the login page, which robots.txt often keeps from search engines.
    page = await download(Request(login.url, meta=UNCHECKED))
    if not (forms := [form for form in _forms(page) if _field_names(form) & login.fields.keys()]):
        names = ", ".join(sorted({name for form in _forms(page) for name in _field_names(form)})) or "none"
        raise LoginError(login, f"no form has those fields. The page has status {page.status} and the fields: {names}")
    # A form for new customers has the same fields, and more.
    form = max(forms, key=lambda form: (len(_field_names(form) & login.fields.keys()), -len(_field_names(form))))
    action = _action(page, form)
    if site_of(action) != site_of(login.url) or (login.url.startswith("https:") and not action.startswith("https:")):
        raise LoginError(login, f"its form would send the password to {action}")
    button = {each.get("name"): each.get("value", "") for each in form.xpath(_BUTTONS)[:1] if each.get("name")}
    values = dict(form.form_values()) | button | login.fields
    # A redirect with status 307 would take the password along, to any site.
    meta = UNCHECKED | {"dont_redirect": True}
    answer = await download(FormRequest(action, formdata=values, headers={"Referer": page.url}, meta=meta))
    location = (answer.headers.get("Location") or b"").decode("latin-1")
    landing = await download(Request(answer.urljoin(location), meta=UNCHECKED)) if location else answer
    if answer.status >= 400:
        raise LoginError(login, f"the site answered with status {answer.status}")
    if _identity(page, form) in (_identity(landing, other) for other in _forms(landing)):
        missing = ", ".join(sorted(login.fields.keys() - _field_names(form)))
        raise LoginError(login, "the site showed its form again" + f", which has no field {missing}" * bool(missing))


def _forms(page: Response) -> list[FormElement]:
    return list(page.selector.root.iter("form")) if isinstance(page, HtmlResponse) else []


def _field_names(form: FormElement) -> set[str]:
    return {field.name for field in form.inputs if field.name and field.get("type") != "hidden"}


def _action(page: Response, form: FormElement) -> str:
    assert isinstance(page, HtmlResponse)
    action = form.get("action", "").strip()
    return urljoin(get_base_url(page), action) if action else page.url


def _identity(page: Response, form: FormElement) -> tuple[str, bool]:
    """After a failure, a form may have gained a token in its address, or a captcha."""
    return urlsplit(_action(page, form)).path, bool(form.xpath(".//input[@type='password']"))
