"""Logging in and staying so. A page is passed on only once it is known that a member was shown it.

A page proves that itself if it has a link to log out which guests lack. For any other, a probe is fetched afterwards:
a page that members and guests see differently. Sessions do not come back, so if it has lasted it covered them all.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeAlias
from urllib.parse import urljoin, urlsplit

from lxml.html import FormElement
from scrapy import FormRequest, Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import HtmlResponse, Response
from scrapy.http.cookies import CookieJar
from scrapy.utils.response import get_base_url

from emodels_pipeline.config.fetch import LoginSettings
from emodels_pipeline.document.page import site_of
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.spiders.channel import SpiderPlan
from emodels_pipeline.spiders.logout import offers_logout
from emodels_pipeline.spiders.polite import UNCHECKED, Refused, explain

Download: TypeAlias = Callable[[Request], Awaitable[Response]]

_LARGEST_BATCH = 16
_MOST_COMPARED, _MOST_COMPARED_FOR_HEADER = 200, 16
_MOST_LOGINS_IN_VAIN = 8
_GUEST = "guest"
_LOGOUT = "<a link that logs out>"
_TEXTS = "//text()[not(parent::script or parent::style)]"
_BUTTONS = ".//input[@type='submit'] | .//button[not(@type) or @type='submit']"


class _Probe(NamedTuple):
    request: Request
    members_only: set[str]
    guests_only: set[str]

    def is_members(self, response: Response) -> bool:
        marks = _marks(response)
        has_ours = not self.members_only or not marks.isdisjoint(self.members_only)
        return response.status < 500 and has_ours and marks.isdisjoint(self.guests_only)


class Session:
    """With no login, it watches over the session that the user's cookies belong to, and cannot renew it.

    A login or a file of cookies must show some page that a guest does not see. A `Cookie` header need not, as it may
    only give consent or choose a currency.

    Pages are downloaded in batches, so that they share a probe and none is under way during a login.
    """

    def __init__(self, download: Download, plan: SpiderPlan, jars: dict[str | None, CookieJar]) -> None:
        self._download, self._start, self._login, self._jars = download, plan.start, plan.login, jars
        self._is_watched, self._by_header = plan.login or plan.has_cookies, not (plan.login or plan.cookies)
        if plan.cookies and not plan.login:
            jars[_GUEST] = CookieJar()
        self._waiting: list[Request] = []
        self._outcomes: dict[Request, Response | BaseException] = {}
        self._turn = asyncio.Lock()
        self._opening: asyncio.Future[None] | None = None
        self._probe: _Probe | None = None
        self._batch_size = _LARGEST_BATCH
        self._compared = self._logins_in_vain = 0

    @property
    def doubt(self) -> EmodelsError | None:
        """The crawl's error, if it ends before any page has shown that it is logged in."""
        if self._probe or self._by_header:
            return None
        cause = "the site shows the same pages as to a guest"
        if self._login:
            return LoginError(self._login, cause)
        return EmodelsError(f"With the cookies for {self._start}, {cause}. Export them again, or leave them out.")

    async def download(self, request: Request) -> Response:
        """Raises `EmodelsError` if there is no session to be had."""
        if not self._is_watched:
            return await self._download(request)
        self._waiting.append(request)
        async with self._turn:
            while request not in self._outcomes:
                await self._download_batch()
        if isinstance(outcome := self._outcomes.pop(request), BaseException):
            raise outcome
        return outcome

    async def _download_batch(self) -> None:
        is_new = self._opening is None
        # A login that has failed is not tried again for each page, which could lock the account.
        self._opening = self._opening or asyncio.ensure_future(self._open())
        await self._opening
        batch = self._waiting[: self._batch_size]
        outcomes = await self._download_all(batch)
        proofs = [self._proves_itself(outcome) for outcome in outcomes]
        has_lasted = all(proofs) or await self._has_lasted()
        for request, outcome, is_proven in zip(batch, outcomes, proofs, strict=True):
            if has_lasted or is_proven:
                self._outcomes[request], self._logins_in_vain = outcome, 0
            elif is_new and len(batch) == 1:
                self._outcomes[request] = Refused("the session ends whenever it is asked for")
        self._waiting = [request for request in self._waiting if request not in self._outcomes]
        self._batch_size = min(self._batch_size + 1, _LARGEST_BATCH) if has_lasted else max(len(batch) // 2, 1)
        self._opening = self._opening if has_lasted else None

    async def _open(self) -> None:
        if self._login:
            try:
                await self._log_in(self._login)
            except LoginError:
                raise
            except Exception as error:  # Each middleware and protocol has errors of its own.
                raise LoginError(self._login, explain(error)) from error
        elif not await self._has_lasted():
            raise EmodelsError(f"The cookies' session at {self._start} has ended. Renew them, or set `login`.")
        elif self._by_header and not self._probe:
            self._probe = await self._compare_with_guest(start := Request(self._start), await self._download(start))

    async def _log_in(self, login: LoginSettings) -> None:
        self._logins_in_vain += 1
        if self._logins_in_vain > _MOST_LOGINS_IN_VAIN:
            raise LoginError(login, "its sessions end at once")
        self._jars.clear()
        await _post_form(login, self._download)
        start = Request(self._start)
        self._probe = await self._compare_with_guest(start, await self._download(start)) or self._probe

    async def _download_all(self, requests: list[Request]) -> list[Response | BaseException]:
        """Until there is a probe, every page is fetched in full and tried as one."""
        if self._compared > _MOST_COMPARED and (doubt := self.doubt):
            raise doubt
        is_seeking = not self._probe and not (self._by_header and self._compared >= _MOST_COMPARED_FOR_HEADER)
        if is_seeking:
            self._compared += len(requests)
            requests = [request.replace(meta=request.meta | {"headers_by_url": {}}) for request in requests]
        outcomes = await asyncio.gather(*map(self._download, requests), return_exceptions=True)
        for request, outcome in zip(requests, outcomes, strict=True):
            if is_seeking and not self._probe and isinstance(outcome, HtmlResponse) and outcome.status == 200:
                self._probe = await self._compare_with_guest(request, outcome)
        return outcomes

    async def _compare_with_guest(self, request: Request, response: Response) -> _Probe | None:
        """A guest looks twice, so that what changes at every visit is not taken for a difference."""
        guest = {"cookiejar": _GUEST, "without_header": "Cookie" if self._by_header else None}
        as_guest = request.replace(meta=request.meta | guest)
        ours = _marks(response)
        try:
            first = _marks(await self._download(as_guest))
            second = first if first == ours else _marks(await self._download(as_guest))
        except IgnoreRequest:
            return _Probe(request, ours, set())
        if _LOGOUT in ours - first:
            return _Probe(request, {_LOGOUT}, set())
        # A header may change nothing, and then a page that changes by itself must not pass for a member's.
        if self._by_header and (first == ours or first != second or ours != _marks(await self._download(request))):
            return None
        probe = _Probe(request, ours - first if first == second else set(), (first & second) - ours)
        return probe if probe.members_only or probe.guests_only else None

    def _proves_itself(self, outcome: Response | BaseException) -> bool:
        is_telling = self._probe is not None and self._probe.members_only == {_LOGOUT}
        return is_telling and isinstance(outcome, HtmlResponse) and offers_logout(outcome.selector.root)

    async def _has_lasted(self) -> bool:
        try:
            return not self._probe or self._probe.is_members(await self._download(self._probe.request))
        except Exception:  # Guests may be sent where the crawl does not go.
            return False


def _marks(response: Response) -> set[str]:
    """What a visitor can tell a page by. Queries are left out, since they carry tokens."""
    marks = {f"{response.status} {urlsplit(response.url).path}"}
    if isinstance(response, HtmlResponse):
        marks.update(text.strip() for text in response.xpath(_TEXTS).getall())
        marks.update(link.partition("?")[0] for link in response.xpath("//a/@href").getall())
        marks.update([_LOGOUT] * offers_logout(response.selector.root))
    return marks


class LoginError(EmodelsError):
    def __init__(self, login: LoginSettings, cause: str) -> None:
        super().__init__(f"The login at {login.url} failed: {cause}. Check `login` in the target's settings.")


async def _post_form(login: LoginSettings, download: Download) -> None:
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
