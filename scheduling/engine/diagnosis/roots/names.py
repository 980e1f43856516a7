"""What a workload's name gives away: whose it is, and what it is for."""

import re
from fnmatch import translate
from functools import lru_cache

_WORD = re.compile("[a-z0-9]{2,}")
# These are in the names of all vendors alike.
_COMMON_WORDS = re.compile(
    "com|io|org|net|ai|dev|sh|k8s|kube|kubernetes|cluster|node|nodes|agent|daemon|daemonset|ds|csi|storage|driver"
    "|devices?|plugin|topology|beta|alpha|not|no|ready|uninitialized|startup|taint|ignore|autoscaler|present|enabled"
)
_ONLY_WATCHES = re.compile(r"export|metric|monitor|validat|telemetry|fluent|(^|-)log(s|ging|ger)?(-|$)")


def telling_words(text: str) -> list[str]:
    return [word for word in dict.fromkeys(_WORD.findall(text.lower())) if not _COMMON_WORDS.fullmatch(word)]


def shared_words(key: str, name: str) -> int:
    """How many words of a resource, driver, label or taint a name has, even if run together as in amdgpu."""
    parts = telling_words(name)
    return sum(any(_is_within(word, part) for part in parts) for word in telling_words(key))


def _is_within(word: str, part: str) -> bool:
    if len(part) > 3 and (word.startswith(part) or word.endswith(part)):
        return True
    return part.startswith(word) or (len(word) > 2 and part.endswith(word))


def only_watches(name: str) -> bool:
    """An exporter or a log agent is often named after what it watches."""
    return bool(_ONLY_WATCHES.search(name))


def matches_any(name: str, patterns: tuple[str, ...]) -> bool:
    return bool(patterns and _compiled(patterns).match(name))


@lru_cache
def _compiled(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)))
