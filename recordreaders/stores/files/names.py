"""The name under which a document is kept: its URI wherever that is safe, and else one made from the URI's hash."""

import hashlib
import re
import unicodedata

METADATA, NAKED = ".metadata", ".naked"
ESCAPED = "_escaped"
STAGING = ".recordreaders-staging"

_UNFIT_FOR_ZIP = re.compile(rf"[\0\ud800-\udfff]|(?:^|/|\.metadata|\.naked)\Z|^{ESCAPED}/")
_UNFIT_FOR_FOLDER = re.compile(
    rf"[\0-\x1f\\\ud800-\udfff]|(?:^|/)\.{{0,2}}(?:/|\Z)|\.metadata(?:/|\Z)|^(?:{ESCAPED}|{re.escape(STAGING)})(?:/|\Z)"
)
# In bytes, with room for the suffix, and for the folder's own path.
_LONGEST_ENTRY, _LONGEST_PATH, _LONGEST_SEGMENT = 65_000, 700, 240


def escaped(uri: str) -> str:
    digest = hashlib.sha256(uri.encode(errors="surrogatepass")).hexdigest()
    extension = re.search(r"\.[a-z0-9]{1,4}\Z", uri[-5:])
    return f"{ESCAPED}/{digest[:2]}/{digest[2:]}{extension[0] if extension else ''}"


def entry_name(uri: str) -> str:
    return escaped(uri) if _UNFIT_FOR_ZIP.search(uri) or len(uri.encode()) > _LONGEST_ENTRY else uri


def plain_path(uri: str) -> str | None:
    """Where a folder keeps the document, unless another is in the way."""
    path = uri.removeprefix("/")
    if _UNFIT_FOR_FOLDER.search(folded(path)) or len(encoded := path.encode()) > _LONGEST_PATH:
        return None
    return path if max(map(len, encoded.split(b"/"))) <= _LONGEST_SEGMENT else None


def folded(path: str) -> str:
    """The same for all spellings that some file system takes for one name."""
    return path.lower() if path.isascii() else unicodedata.normalize("NFD", path).casefold()


def is_clutter(name: str) -> bool:
    """What desktops and version control leave about. With metadata, it is a document all the same."""
    return bool(re.search(r"(?:^|/)(?:\.(?!\.?/)|__MACOSX/|Thumbs\.db\Z)", name))
