"""Telling URLs from paths, and showing them without their secrets."""

import os
import re
from urllib.parse import unquote

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+]+://")
# A password may hold a bare @ or /, as AWS's often do. What is only a port is none.
_LOGIN = re.compile(r"(?<=://)(?:[^/\s]*@|[^/\s:@\[]+:(?!\d*(?:/|$))[^\s@]*@)")
_SECRET_PARAMETER = re.compile(r"(?i)([?&][\w.-]*(?:sig|token|key|pass|pwd|secret|credential|auth)[\w.-]*=)[^&\s'\"]*")


def is_url(location: str) -> bool:
    return bool(_URL.match(location))


def local_path(location: str) -> str | None:
    """None for a URL of anything but a local file."""
    if location.startswith("file:/"):
        return unquote(re.sub("^file:(?://[^/]*)?", "", location))
    return None if is_url(location) else location


def is_web(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def without_secrets(text: str) -> str:
    """Any URLs in it lose their logins, and the parameters that sign them."""
    return _SECRET_PARAMETER.sub(r"\1***", _LOGIN.sub("", text)) if "://" in text else text


def split_url(url: str) -> tuple[str, str, str, str]:
    """The scheme, the login, the host and the path. An object's key is taken as it is written, with any ? or %."""
    scheme, _, rest = url.partition("://")
    login = found[0] if (found := _LOGIN.match(url, len(scheme) + 3)) else ""
    host, _, path = rest[len(login) :].partition("/")
    return scheme.lower(), login[:-1], host, path


def folder_of(location: str) -> str:
    if not is_url(location):
        return os.path.dirname(location)
    scheme, login, host, path = split_url(location.partition("?")[0] if is_web(location) else location)
    return f"{scheme}://{login}{'@' * bool(login)}{host}/{path[: path.rfind('/') + 1]}"
