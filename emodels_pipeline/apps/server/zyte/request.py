"""The fields of a request, and which of them go together."""

from typing import Annotated, Any, Literal, Self

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, ValidationError, create_model

from emodels_pipeline.apps.server.errors import QueryError
from emodels_pipeline.apps.server.jobs import Json
from emodels_pipeline.apps.server.zyte.attributes import CustomAttribute
from emodels_pipeline.apps.server.zyte.items import KINDS
from emodels_pipeline.config.section import describe_faults

ExtractFrom = Literal["httpResponseBody", "browserHtml", "userHtml"]

_OWN_ADDRESS = "Requests leave from the server's own address, or through the `proxy` under [fetch]."
_COOKIES = "Cookies last for one request. Send a Cookie header, and read Set-Cookie in httpResponseHeaders."
_BROWSER = 'The browser only loads the page at one size, runs its scripts, presses "load more" and scrolls.'
# What the Zyte API can do and this server cannot, each with the values that ask for nothing.
_UNSUPPORTED: dict[str, tuple[tuple[object, ...], str]] = {
    **dict.fromkeys(("geolocation", "ipType"), ((), _OWN_ADDRESS)),
    **dict.fromkeys(("session", "sessionContext", "sessionContextParameters"), (({}, []), _COOKIES)),
    **dict.fromkeys(("requestCookies", "responseCookies", "experimental"), (({}, [], False), _COOKIES)),
    **dict.fromkeys(("actions", "networkCapture", "viewport", "includeIframes"), (({}, [], False), _BROWSER)),
    **dict.fromkeys(("serp", "serpOptions"), (({}, False), "Search engines' results are not a page type here.")),
    "cookieManagement": (("auto", "discard"), _COOKIES),
    "javascript": ((True,), _BROWSER),
    "device": (("desktop",), "Send a User-Agent in customHttpRequestHeaders."),
    "verifyCertificate": ((True,), "Certificates are always verified."),
}
_RAW_OUTPUTS = ("httpResponseBody", "httpResponseHeaders", "browserHtml", "screenshot")
_HTTP_ONLY = (
    *("httpResponseBody", "httpRequestMethod", "httpRequestBody", "httpRequestText"),
    *("customHttpRequestHeaders", "followRedirect"),
)

_HeaderValue = Annotated[str, Field(pattern=r"^[^\x00-\x08\x0a-\x1f\x7f]*$", max_length=2**16)]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Header(_Part):
    name: str = Field(pattern=r"^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")
    value: _HeaderValue


class BrowserHeaders(_Part):
    referer: _HeaderValue | None = None


class ScreenshotOptions(_Part):
    format: Literal["png", "jpeg"] = "jpeg"
    fullPage: bool = False


class Options(_Part):
    extractFrom: ExtractFrom | None = None
    userHtml: str | None = None


class AttributeOptions(_Part):
    """Values are always found in the page, and no token is spent on them."""

    method: Literal["generate", "extract"] = "extract"
    maxInputTokens: int | None = None
    maxOutputTokens: int | None = None


_FLAGS: Json = dict.fromkeys(KINDS, (bool, False))
_OPTIONS: Json = {f"{kind}Options": (Options, Options()) for kind in KINDS}


class ZyteRequest(create_model("Kinds", __base__=_Part, **_FLAGS, **_OPTIONS)):  # type: ignore[misc]
    url: str = Field(max_length=8192)
    extractFrom: ExtractFrom | None = None
    customAttributes: dict[str, CustomAttribute] = Field({}, max_length=20)
    customAttributesOptions: AttributeOptions = AttributeOptions()
    httpResponseBody: bool = False
    httpResponseHeaders: bool = False
    httpRequestMethod: Literal["GET", "POST", "PUT", "DELETE", "OPTIONS", "TRACE", "PATCH", "HEAD"] = "GET"
    httpRequestBody: Base64Bytes = b""
    httpRequestText: str = Field("", max_length=5 * 2**20)
    customHttpRequestHeaders: list[Header] = Field([], max_length=200)
    followRedirect: bool = True
    browserHtml: bool = False
    screenshot: bool = False
    screenshotOptions: ScreenshotOptions = ScreenshotOptions()
    requestHeaders: BrowserHeaders = BrowserHeaders()
    echoData: Any = None
    jobId: str | None = None
    tags: dict[str, str | None] = Field({}, description="Labels for Zyte's bills, of which there are none here.")

    @classmethod
    def parse(cls, sent: Json) -> Self:
        """A null is the same as no field. Raises `QueryError`."""
        given = {name: value for name, value in sent.items() if value is not None}
        for name in sorted(given.keys() & _UNSUPPORTED.keys()):
            harmless, advice = _UNSUPPORTED[name]
            if given.pop(name) not in harmless:
                raise QueryError("unprocessable", f"This server does not support {name}. {advice}")
        try:
            request: Self = cls.model_validate(given)
        except ValidationError as error:
            raise QueryError("malformed-request", f"{describe_faults(error)}."[:2000]) from error
        if conflict := request._conflict():
            raise QueryError("unprocessable", conflict)
        return request

    @property
    def kinds(self) -> list[str]:
        return [kind for kind in KINDS if getattr(self, kind)]

    @property
    def options(self) -> Options:
        """Those of the type that is asked for."""
        own: Options = getattr(self, f"{self.kinds[0]}Options") if self.kinds else Options()
        implied: ExtractFrom | None = "userHtml" if own.userHtml is not None else None
        return Options(extractFrom=own.extractFrom or self.extractFrom or implied, userHtml=own.userHtml)

    @property
    def raw_outputs(self) -> list[str]:
        return [name for name in _RAW_OUTPUTS if getattr(self, name)]

    @property
    def browser_fields(self) -> list[str]:
        """Those that need the browser."""
        return [name for name in ("browserHtml", "screenshot") if getattr(self, name)] + self._source("browserHtml")

    @property
    def http_fields(self) -> list[str]:
        """Those that rule the browser out."""
        changed = [name for name in _HTTP_ONLY if getattr(self, name) != type(self).model_fields[name].default]
        return changed + self._source("httpResponseBody")

    def _source(self, source: ExtractFrom) -> list[str]:
        return [f"extractFrom: {source}"] if self.kinds and self.options.extractFrom == source else []

    def _conflict(self) -> str | None:
        if len(self.kinds) > 1:
            return f"Ask for one type of item at a time, not {' and '.join(self.kinds)}."
        if self.customAttributes and not self.kinds:
            return "customAttributes need a type of item, such as product or pageContent."
        if not (self.kinds or self.raw_outputs):
            return "Nothing is asked for. Set an output, such as product or httpResponseBody, to true."
        if self.httpRequestBody and self.httpRequestText:
            return "Give httpRequestBody or httpRequestText, not both."
        if self.browser_fields and self.http_fields:
            return f"{self.http_fields[0]} is for plain HTTP, and {self.browser_fields[0]} needs the browser."
        if self.kinds and (self.options.extractFrom == "userHtml") != (self.options.userHtml is not None):
            return f"extractFrom: userHtml and {self.kinds[0]}Options.userHtml go together."
        if self.options.userHtml is not None and (others := self.raw_outputs + self.http_fields):
            return f"With userHtml nothing is downloaded, so leave out {others[0]}."
        return None
