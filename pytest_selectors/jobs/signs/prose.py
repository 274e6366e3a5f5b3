"""Text that is for people, whatever commands it quotes: in a line, in YAML and in Python."""

from __future__ import annotations

import ast
import re
from typing import TypeGuard

# These show or test text, and never run it.
INERT = re.compile(
    r"(?i)print\w*|pprint|debug|info|warn(ing)?|error|exception|critical|success|log|s?echo"
    r"|markdown|code|caption|text|add_argument|add_parser|ArgumentParser|getLogger|add_row|Panel"
    r"|\w*(error|exception|warning|exit|fail|failure)|\w*_name|_?log_\w+|\w+_log|xcom_push"
    r"|\w*(slack|email|message|notif|alert|artifact|logger|span|metadata)\w*"
    r"|isinstance|len|repr|search|match|compile|sub|startswith|endswith"
)
_FOR_PEOPLE = "description|doc|doc_md|help|name|title|label|message|text|subject|body"
_IN_DATA = f"{_FOR_PEOPLE}|id|docs|msg|prompt|summary|reason"
PROSE_KEY = re.compile(
    rf"(?i)(\w+_)?({_IN_DATA}|description_md|tags|content|dag|detail|usage|epilog|examples?|hint)"
)
# In YAML, also the keys that name files or jobs without running them.
YAML_KEY = re.compile(
    rf"(?i)(\w+[_-])?({_IN_DATA}|desc|labels|comments?|notes?|payload)"
    r"|display-?name|(restore-)?keys?|cache|paths?(-ignore)?|changes|filters|artifacts|needs"
    r"|dependson|depends_on|requires|stages?|annotations|meta|tags|if|outputs|volumes|concurrency"
)
# Programs that may quote a command or name a script, and never run either.
ONLY_READ = frozenset(
    "git gh awk jq yq curl wget pip pip3 ls chmod chown head tail wc diff shellcheck tar zip "
    "unzip".split()
)
ENGLISH = frozenset("the this that than is are was not you your see please".split())

_WORDS = re.compile(r"(?<![\w./,-])[\w.,-]+(?: [\w.,-]+){3,}")
_PRINTED = re.compile(
    r'(?m)^[ \t@]*echo " *(?:[^\s"`(]+ +){2}[^\n"`(]*"(?: *>&2)?$'
    r"|^[ \t]*cat(?: *>&2)? *<<-? *['\"]?(\w+)['\"]?(?: *>&2)?\n(?:(?!.*\$\().*\n)*?\t*\1$"
)
_SENTENCE_BEFORE = re.compile(
    r"(?i)(?:`|\b(?:the|a|an|of|for|on|to|after|before|during|your|this|with|and|in|daily|nightly"
    r"|[a-z]{3,}(?:ing|ed)|(?-i:Run|Execute|Start|Trigger)) +[`'\"]?)$"
)
_MESSAGE_BEFORE = re.compile(
    r"(?i)\b(?:echo|print\w*|puts|write-host|log\w*(?:\.\w+)?|console\.\w+|stage|\w*error"
    rf"|\w*exception|(?:\w+_)?(?:{_FOR_PEOPLE}|comment))\b[^\w&;|]{{0,8}}f?[\"']?[^\"'&;|]*$"
    r"|^\s*\d+\. |\be\.g\."
)
_PASSED_ON = re.compile(r"\| *(?:\w*sh|crontab|at)\b|> *\S*(?:cron|\.sh)")


def is_around(before: str, after: str) -> bool:
    """Whether what stands between these two parts of a line is in a message or a sentence."""
    if _MESSAGE_BEFORE.search(before) and not _PASSED_ON.search(after):
        return True
    return bool(_SENTENCE_BEFORE.search(before)) and not after.startswith(" -")


def without_sentences(script: str) -> str:
    """Leaves out messages, and each run of plain words that reads as English, as in its help."""

    def unless_english(words: re.Match[str]) -> str:
        return words[0] if ENGLISH.isdisjoint(words[0].split()[2:]) else ""

    return _WORDS.sub(unless_english, _PRINTED.sub("", script))


def without(tree: ast.Module, code: str) -> str:
    """Blanks imports, names after `def`, docstrings, messages, and values such as `help`."""
    lines = [line.encode() for line in code.split("\n")]  # columns count bytes
    for node in ast.walk(tree):
        for part in _prose_in(node):
            for index in range(part.lineno - 1, min(part.end_lineno or 0, len(lines))):
                line = lines[index]
                start = part.col_offset if index + 1 == part.lineno else 0
                end = part.end_col_offset if index + 1 == part.end_lineno else len(line)
                lines[index] = line[:start].ljust(end or 0) + line[end:]
    return b"\n".join(lines).decode(errors="replace")


def _prose_in(node: ast.AST) -> list[ast.expr | ast.stmt]:
    match node:
        case ast.Import() | ast.ImportFrom() | ast.Expr(ast.Constant()) | ast.Raise():
            return [node]
        case ast.FunctionDef(name=name, lineno=line, col_offset=start):
            end = start + len(f"def {name}")
            return [ast.Pass(lineno=line, end_lineno=line, col_offset=start, end_col_offset=end)]
        case ast.Compare() | ast.Assert():
            return [one for one in ast.walk(node) if _is_long_text(one)]
        case ast.Call(ast.Name(name) | ast.Attribute(_, name)) if INERT.fullmatch(name):
            return [node]
        case ast.keyword(str(name), value) | ast.Assign(
            [ast.Name(name) | ast.Attribute(_, name)], value
        ) if PROSE_KEY.fullmatch(name) and not isinstance(value, ast.Call):
            return [value]
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return [
                value for key, value in pairs if key and PROSE_KEY.fullmatch(ast.unparse(key)[1:-1])
            ]
    return []


def _is_long_text(node: ast.AST) -> TypeGuard[ast.Constant]:
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and " " in node.value
