"""Heuristics that tell a credential from an ordinary value by its appearance."""

import re

_KEY_PREFIXES = {
    "sk-": r"[\w-]{32,}",
    "AKIA": r"[A-Z0-9]{16}\b",
    "ghp_": r"\w{36}",
    "xoxb-": r"[\w-]{20,}",
    "AIza": r"[\w-]{35}",
}
KEY_OPENINGS = (*_KEY_PREFIXES, "eyJ", "PRIVATE KEY")
"""Text that has none of these has none of the `KEY_FORMATS`."""
_JWT_START = r"(?<![\w-])eyJ[\w-]{10,}+\."
_PRIVATE_KEY_START = r"-----BEGIN [A-Z ]{0,40}PRIVATE KEY"
KEY_FORMATS = {
    "what looks like an API key": re.compile("|".join(rf"\b{start}{rest}" for start, rest in _KEY_PREFIXES.items())),
    "a JWT": re.compile(_JWT_START + r"eyJ[\w-]{10,}+\.[\w-]{20,}"),
    "a private key": re.compile(_PRIVATE_KEY_START + "-----"),
}
KEY_OR_ITS_START = re.compile(rf'(\b({"|".join(_KEY_PREFIXES)})|{_JWT_START})[\w.-]{{16,}}|{_PRIVATE_KEY_START}[^"]*')
"""Matches the `KEY_FORMATS` in an excerpt that may have cut them short."""

UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)

_RUN = re.compile(r"[A-Za-z0-9]{8,}")
_SYLLABLE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_HEX = re.compile(r"[0-9a-f]{12,}|[0-9A-F]{16,}")
_SECRET_LABEL = re.compile(r"secret|passw|(\b|_)(token|api-?key)(\b|_)|^(sk|pk|tok|ghp|xox.)[-_]", re.IGNORECASE)
_ERROR_CODE = re.compile(
    r"(?!.*\d)(.*[-_.])?(invalid|expired|missing|required|revoked|incorrect|wrong|bad|weak|no|not|too|reset|limit|error"
    r"|failed|mismatch)([-_.].*)?",
    re.IGNORECASE,
)
_SETTING_NAME = re.compile(r"(?!.*SECRET)[A-Z]+(_[A-Z]+)+|[a-z_]+(\.[a-z_]+){2,}")
_CAMEL_CASE = re.compile(r"[a-z]{0,15}+(?:[A-Z][a-z]{1,15}+){2,}+[0-9]{0,4}")
_DATE = re.compile(r"[12]\d{3}(-\d\d-\d\d([T_][\d:.+Z-]+)?|\d{4}(T[\d.+Z-]+)?)")
_FILE_NAME = re.compile(r"\.(pdf|txt|csv|json|html?|xml|ya?ml|md|png|jpe?g|gif|svg|mp[34]|wav|zip|gz|docx?|xlsx?)$")
_WALLET = re.compile(r"0x[0-9a-fA-F]{40}")
_SHORT_NUMBER = re.compile(r"-?[0-9]{1,7}(\.[0-9]{1,7})?")
_SHORTEST_LABELLED = 12
_LONGEST_WORD = 15
_LONGEST_NAME = 64
_PUNCTUATION = ".,;:!?'\"()"


def looks_like_credential(value: str) -> bool:
    """Whether a value looks like a secret whatever its name. Words, dates, locales and booking codes don't."""
    if is_ordinary(value):
        return False
    return looks_random(value) or _is_labelled_as_secret(value)


def _is_labelled_as_secret(value: str) -> bool:
    """Whether a value calls itself a secret, like `my-secret-value` but not `invalid_token` or `GITHUB_TOKEN`."""
    if len(value) < _SHORTEST_LABELLED or not _SECRET_LABEL.search(value):
        return False
    return len(value) > _LONGEST_NAME or not (_ERROR_CODE.fullmatch(value) or _SETTING_NAME.fullmatch(value))


def is_ordinary(value: str) -> bool:
    """Whether a value is plainly something else: a phrase, a URL, a file's name, a date or a wallet's address."""
    if "://" in value or len(value.split(maxsplit=1)) != 1:
        return True
    return bool(_DATE.fullmatch(value) or _WALLET.fullmatch(value) or _FILE_NAME.search(value[-6:]))


def looks_random(value: str) -> bool:
    """Whether some stretch of a value looks as if a random generator had made it."""
    return bool(UUID.search(value)) or any(_is_random(run[0]) for run in _RUN.finditer(value))


def _is_camel_case(run: str) -> bool:
    """Whether a run is a name like `ResourceNotFoundException`. A random run changes case far more often."""
    if not _CAMEL_CASE.fullmatch(run):
        return False
    words = _SYLLABLE.findall(run)
    return len(run) >= len(words) * 4.5 and all(word.isdigit() or set(word.lower()) & set("aeiouy") for word in words)


def _is_random(run: str) -> bool:
    if _is_camel_case(run):
        return False
    if len(run) >= 24 or (len(run) >= 20 and not run.isalpha()):
        return True
    if run.isdigit():
        return False
    syllables = len(_SYLLABLE.findall(run))
    if run.isalpha():
        return len(run) >= 12 and syllables * 3 > len(run)
    if run.isupper():  # as are booking codes, flight numbers and order numbers
        return len(run) >= 16 and (syllables >= 5 or _HEX.fullmatch(run) is not None)
    return len(run) >= 16 or syllables * 3.5 >= max(len(run), 14) or _HEX.fullmatch(run) is not None


def is_plain_words(text: str) -> bool:
    """Whether a text is only words and short numbers, as against something that could be a piece of a key."""
    stripped = (each.strip(_PUNCTUATION) for each in text.split())
    words = [word for word in stripped if word and not _SHORT_NUMBER.fullmatch(word)]
    return not text.startswith(KEY_OPENINGS) and all(
        word.isalpha() and len(word) <= _LONGEST_WORD and len(_SYLLABLE.findall(word)) * 3 <= len(word) + 2
        for word in words
    )
