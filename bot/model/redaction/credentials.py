"""Mask credentials in text, found by a known format or by a name such as `password`."""

import re

from bot.model.redaction.masks import MARK

_NAMES = (
    "token",
    "secret",
    "passw",
    "passphrase",
    "pwd",
    "_pass",
    "storepass",
    "keypass",
    "credential",
    "key",
)
_SECRET_NAME = (
    r"(?:token|secret|passw(?:or)?d|passphrase|[_-]pwd|(?<=;)pwd|_pass|(?:store|key)pass|credentials?"
    r"|(?:api|access|secret|private|account|auth|signing|license|encryption|master)[_-]?key)"
    r"(?:[_-]?(?:id|base|value))?"
)
_QUOTED = r"""(?<=")[^"\n]+(?=")|(?<=')[^'\n]+(?=')"""
# Code such as `token = next(tokens)` and `password: None` gives nothing away.
_BARE = (
    r"""(?!(?:none|null|nil|true|false|undefined|str|string)\b|[\w.]+[(\[]|[=:<$({\[])"""
    r"""[^\s"'&,;)\]}\\]+"""
)

# Words of which the lower-cased text must hold one, and a pattern whose first group is kept.
_RULES = [
    (cues, re.compile(pattern))
    for cues, pattern in (
        (
            ("private key",),
            r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----)"
            r"(?s:.{0,8000}?(?=-----END )|[\w+/=\s\\:,-]*)",
        ),
        # The rest of a key whose first line was cut off.
        (("private key",), r"(?m)^((?:E? +)?)[A-Za-z0-9+/]{60,76}={0,2}$"),
        (("://",), r"(://)[^\s/@:'\"]{0,200}:[^\s/'\"]{1,2000}(?=@)"),
        (("://",), r"(://[\w.+-]{1,100}:)(?!\d+/)[^\s@'\"]{1,200}(?=@[\w.-]+)"),
        (("://",), r"(://)[\w.~%-]{16,2000}(?=@)"),
        (("://",), r"(?i)([?&](?:[\w-]{0,20}signature|sig|key|auth|jwt|code)=)[^\s&'\"]{8,}"),
        (("hooks",), r"(hooks\.slack\.com/\w+/|discord(?:app)?\.com/api/webhooks/)[\w/-]+"),
        (
            ("authorization", "cookie"),
            r"""(?i)((?:authorization|cookie)\\?["']?(?::(?!:)|=|["'],) ?b?\\?["']?"""
            r"""(?:(?:basic|bearer|token|digest) )?)(?!\s|none\b)[^\n"']{6,}""",
        ),
        (("bearer ",), r"(?i)(bearer )(?=[a-z._~+/-]*\d)[\w.~+/-]{12,}=*"),
        (("eyj",), r"()(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"),
        (("akia", "asia"), r"()\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
        (("aiza", "ya29."), r"()(?:AIza[\w-]{35}|ya29\.[\w.-]{20,})"),
        (
            ("gh", "flakybot_", "_pat_", "npm_", "hf_", "k_live_", "k_test_"),
            r"()(?<![A-Za-z0-9])(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{30,}"
            r"|flakybot_[0-9a-f]{48}"
            r"|(?:npm|hf)_[A-Za-z0-9]{30,}|[sr]k_(?:live|test)_[A-Za-z0-9]{16,})",
        ),
        (
            ("xox", "glpat-", "pypi-", "sk-"),
            r"()(?<![A-Za-z0-9])(?:xox[a-z]-[\w-]{10,}|glpat-[\w-]{20,}|pypi-Ag[\w-]{30,}"
            r"|sk-(?:[a-z0-9]{2,8}-){0,2}(?=[\w-]{0,40}[A-Z])[\w-]{20,})",
        ),
        (
            _NAMES,
            rf"""(?i)({_SECRET_NAME}\\?["']?\]?(?: {{0,20}}= {{0,20}}|: {{0,20}}| => )"""
            rf"""(?:b?\\?["'])?)(?:{_QUOTED}|{_BARE})""",
        ),
        (
            ("--",),
            rf"""(?i)((?<!-)--[\w-]{{0,30}}?{_SECRET_NAME} ["']?)(?!-)(?:{_QUOTED}|{_BARE})""",
        ),
        (("curl ",), r"""(curl [^\n]{0,300}?(?:-u|--user) ?["']?)[^\s:"']+:[^\s"']+"""),
        (("login ",), r"(login [^\n]{0,200}?-p )\S+"),
        (("<password>",), r"(?i)(<password>)[^<\n]+"),
    )
]
# What may be a secret but is as often code or a test's title, such as `token=next(tokens)`.
# A test's name and error must keep these, since its key and signature are made from them.
_DOUBTFUL = re.compile(
    r"""
      \b(?:gh[opsur]|github_pat)_[\w.-]{16,}
    | \beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+
    | (?:(?<=Bearer\ )|(?<=Basic\ ))[\w.+/=-]{16,}
    | (?<=://)[^\s/@:]*:[^\s/]+(?=@)
    | (?:(?<=[?&]sig=)|(?<=signature=)|(?<=token=)|(?<=password=)|(?<=[?&]code=))[^\s&'"]+
    """,
    re.VERBOSE | re.IGNORECASE,
)


def without_credentials(text: str, mark: str = MARK, found: set[str] | None = None) -> str:
    """Return the text with `mark` in place of each credential, and add those to `found`."""

    def mask(match: re.Match[str]) -> str:
        if found is not None:
            found.add(match[0][len(match[1]) :])
        return match[1] + mark

    lower = text.lower()
    for cues, pattern in _RULES:
        if not (present := [cue for cue in cues if cue in lower]):
            continue
        if present == ["private key"]:
            text = pattern.sub(mask, text)
            continue
        lines = text.split("\n")  # the patterns are slow, and few lines hold a cue
        lowered = text.lower().split("\n")
        for number in {n for cue in present for n, line in enumerate(lowered) if cue in line}:
            lines[number] = pattern.sub(mask, lines[number])
        text = "\n".join(lines)
    return text


def without_doubtful(text: str, mark: str) -> str:
    """Mask credentials, and also what only may be one. For the server's own log."""
    return without_credentials(_DOUBTFUL.sub(mark, text), mark)
