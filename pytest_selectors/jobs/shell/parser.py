"""Shell text as a tree.

tree-sitter-bash is not used because it misparses without a sign: it splits a word at a
continuation, and can join the lines that follow a pipeline of three commands into one.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache
from typing import NoReturn, TypeVar

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs.shell.tree import Piece, Redirect, Statement, Word, literal
from pytest_selectors.model.placeholder import PLACEHOLDER_PATTERN

MAX_NESTING = 30
MAX_CHARACTERS = 1_000_000
SOFT_NEWLINE = "\ue002"  # a line break that came from a value, so is not a line of the file
FOLD = "\ue003"  # the reverse: a line of the file ends here, but YAML has folded the break away

_T = TypeVar("_T")
_compiled = lru_cache(maxsize=512)(re.compile)  # quicker than the module's own cache
_BLANK = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_END = r"(?=[\s;&|()<>]|\Z)"
_CLOSER = re.compile(rf"(?:then|elif|else|fi|do|done|esac|\}}){_END}|\)|;;|;&|\Z")
_REDIRECT = r"\d*(?:<<<|<<-?|[<>]&|>>|>\||<>|[<>](?!\())|&>>?"
_LITERAL = re.compile(rf"{PLACEHOLDER_PATTERN}|[\w./:=+,@*-]+|.", re.S)
_SINGLE_QUOTED = rf"'(?:{PLACEHOLDER_PATTERN}|(?!{PLACEHOLDER_PATTERN})[^'])*'"
_WORD_ENDS = " \t\n;&|()<>"
_PARAMETER = r"[A-Za-z_][A-Za-z0-9_]*|[@*#?$!-]"
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", "'": "'", '"': '"'}


@lru_cache(maxsize=4096)  # many jobs, and many turns of a loop, run the same script
def parse(text: str, at: Location) -> Statement:
    if len(text) > MAX_CHARACTERS:
        raise SelectorsError(f"the script is over the limit of {MAX_CHARACTERS:,} characters", at)
    return _ShellParser(text.replace("\r\n", "\n"), at).whole()


class _ShellParser:
    """Reads text from left to right, with a method for each rule of the grammar."""

    def __init__(self, text: str, at: Location, depth: int = 0, first_line: int = 0) -> None:
        self.breaks: list[int] = []  # where each of the file's lines ends
        folds = 0
        for match in re.finditer(f"[\n{FOLD}]", text):
            folds += match[0] == FOLD
            self.breaks.append(match.start() - folds)
        self.text = text.replace(FOLD, "").replace(SOFT_NEWLINE, "\n")
        self.at, self.depth, self.first_line = at, depth, first_line
        self.position = 0
        self.documents: list[Redirect] = []  # here-documents whose text is to come

    def line(self) -> int:
        return self.first_line + bisect_left(self.breaks, self.position)

    def fail(self, cause: str) -> NoReturn:
        at = Location(self.at.file, self.at.line + self.line())
        raise SelectorsError(f"cannot read this as shell: {cause}", at)

    def inner(self, text: str) -> _ShellParser:
        return _ShellParser(text, self.at, self.depth + 1, self.line())

    def nested(self, read: Callable[[], _T]) -> _T:
        self.depth += 1
        if self.depth > MAX_NESTING:
            self.fail(f"it nests past the limit of {MAX_NESTING} levels")
        result = read()
        self.depth -= 1
        return result

    def take(self, pattern: str | re.Pattern[str]) -> str:
        match = _compiled(pattern).match(self.text, self.position)
        if not match:
            return ""
        self.position = match.end()
        return match[0]

    def token(self, pattern: str) -> str:
        self.take(_BLANK)
        return self.take(pattern)

    def keyword(self, pattern: str) -> str:
        return self.token(f"(?:{pattern}){_END}")

    def expect(self, text: str) -> None:
        self.newlines()
        if not self.token(re.escape(text)):
            self.fail(f"`{text}` is missing")

    def newlines(self) -> None:
        while self.token("\n"):
            documents, self.documents = self.documents, []
            for redirect in documents:
                self.document(redirect)

    def document(self, redirect: Redirect) -> None:
        """Puts a here-document's text in the place of its delimiter."""
        strips_tabs = redirect.operator.endswith("-")
        last = re.escape(literal(redirect.target))
        if strips_tabs:
            last = "\t*" + last
        body = self.take(rf"(?ms).*?(?=^{last}$|\Z)")
        if strips_tabs:
            body = re.sub("(?m)^\t+", "", body)
        if any(piece.quoted for piece in redirect.target):
            redirect.target = (Piece("text", body, True),)
        else:
            redirect.target = self.inner(body).word("", True)
        self.take(last + "\n?")

    def whole(self) -> Statement:
        statement = self.block()
        if self.position < len(self.text):
            self.fail(f"unexpected `{self.take(_CLOSER)}`")
        return statement

    def block(self, closer: str = "") -> Statement:
        start = self.position
        self.newlines()
        block = Statement("block", line=self.line())
        while not _CLOSER.match(self.text, self.position):
            chain = self.nested(self.chain)
            if self.token("&"):
                chain = Statement("background", [chain], text=chain.text, line=chain.line)
            block.children.append(chain)
            self.token(";(?![;&])")
            self.newlines()
        block.text = self.text[start : self.position].strip("; \t\n")
        if closer:
            self.expect(closer)
        return block

    def chain(self) -> Statement:
        """Pipelines joined by `&&` and `||`. Each is the child of a link, the first of an `&&`."""
        start = self.position
        first = self.pipeline()
        links = [Statement("&&", [first])]
        while operator := self.token(r"&&|\|\|"):
            self.newlines()
            links.append(Statement(operator, [self.pipeline()]))
        if len(links) == 1:
            return first
        return Statement("chain", links, text=self.text[start : self.position], line=first.line)

    def pipeline(self) -> Statement:
        self.keyword("time(?: +-p)?(?! +-)")
        is_negated = self.keyword("!")
        start = self.position
        stages = [self.statement()]
        while self.token(r"\|(?!\|)&?"):
            self.newlines()
            stages.append(self.statement())
        text = self.text[start : self.position].strip()
        statement = stages[0]
        if len(stages) > 1:
            statement = Statement("pipe", stages, text=text, line=statement.line)
        if is_negated:
            statement = Statement("not", [statement], text=text, line=statement.line)
        return statement

    def statement(self) -> Statement:
        self.take(_BLANK)
        start, line = self.position, self.line()
        statement = self.compound() or Statement("command")
        end = self.position
        while True:
            if operator := self.token(_REDIRECT):
                statement.redirects.append(self.redirect(operator))
            elif statement.kind == "command" and (word := self.next_word()):
                statement.words.append(word)
            else:
                break
            end = self.position
        if end == start:
            self.fail("a command is missing")
        if statement.kind == "command" and self.token(r"\("):
            self.fail("unexpected `(`")
        statement.line, statement.text = line, self.text[start:end]
        return statement

    def redirect(self, operator: str) -> Redirect:
        target = self.next_word()
        if not target:
            self.fail(f"`{operator}` has nothing after it")
        redirect = Redirect(operator, target)
        if operator.lstrip("0123456789") in ("<<", "<<-"):
            self.documents.append(redirect)
        return redirect

    def compound(self) -> Statement | None:
        if statement := self.arithmetic():
            return statement
        if self.token(r"\("):
            return Statement("subshell", [self.block(")")])
        if header := self.token(r"function +[\w:.-]+(?: *\( *\))?|[\w:.-]+ *\( *\)"):
            self.newlines()
            name = Piece("text", header.rstrip("() ").split()[-1])
            return Statement("function", [self.nested(self.statement)], [(name,)])
        match self.keyword(r"\{|\[\[|if|while|until|for|case"):
            case "{":
                return self.block("}")
            case "[[":
                return self.test()
            case "if":
                return self.conditional()
            case "while":
                return Statement("while", [self.block("do"), self.block("done")])
            case "until":
                condition = Statement("not", [self.block("do")])
                return Statement("while", [condition, self.block("done")])
            case "for":
                return self.loop()
            case "case":
                return self.cases()
        return None

    def arithmetic(self) -> Statement | None:
        self.take(_BLANK)
        if not self.is_at_sum():
            return None
        return Statement("arithmetic", words=[(self.sum(False),)], line=self.line())

    def is_at_sum(self) -> bool:
        """Whether `((` opens arithmetic here. In `((a); b)` it opens two subshells."""
        start = self.position
        if not self.text.startswith("((", start):
            return False
        self.position += 1
        self.balanced("(", ")")
        is_sum = self.text.startswith(")", self.position)
        self.position = start
        return is_sum

    def test(self) -> Statement:
        statement = Statement("test")
        while not self.keyword(r"\]\]"):
            if self.take("\n"):
                continue
            operator = self.take(r"&&|\|\||[()<>|&]")
            word = (Piece("text", operator),) if operator else self.word()
            if not word:
                self.fail("`]]` is missing")
            statement.words.append(word)
        return statement

    def conditional(self) -> Statement:
        statement = Statement("if", [self.block("then"), self.block()])
        while self.keyword("elif"):
            statement.children += [self.block("then"), self.block()]
        statement.children.append(self.block() if self.keyword("else") else Statement("block"))
        self.expect("fi")
        return statement

    def loop(self) -> Statement:
        if header := self.arithmetic():
            statement = Statement("while", [header])
        else:
            statement = Statement("for", words=[self.next_word()])
            self.newlines()
            if self.keyword("in"):
                statement.words += iter(self.next_word, ())
            else:
                statement.words.append((Piece("variable", "$@", True, "@"),))
        self.token(";")
        self.expect("do")
        statement.children.append(self.block("done"))
        return statement

    def cases(self) -> Statement:
        statement = Statement("case", words=[self.next_word()])
        self.expect("in")
        self.newlines()
        while not self.keyword("esac"):
            self.token(r"\(")
            patterns = [self.next_word()]
            while self.token(r"\|"):
                patterns.append(self.next_word())
            self.expect(")")
            statement.children.append(Statement("arm", [self.block()], patterns))
            if self.token(";;&|;&|;;").endswith("&"):
                self.fail("an arm of `case` goes on into the next")
            self.newlines()
        return statement

    def balanced(self, opener: str, closer: str) -> str:
        start, depth = self.position, 0
        for match in re.compile(f"[\\{opener}\\{closer}]").finditer(self.text, start):
            depth += 1 if match[0] == opener else -1
            if not depth:
                self.position = match.end()
                return self.text[start : self.position]
        return self.fail(f"`{closer}` is missing")

    def next_word(self) -> Word:
        self.take(_BLANK)
        return self.word()

    def word(self, stops: str = _WORD_ENDS, quoted: bool = False) -> Word:
        pieces: list[Piece] = []
        while character := self.text[self.position : self.position + 1]:
            start = self.position
            if not quoted and self.take(r"[<>]\("):
                body = self.block(")")
                pieces.append(Piece("stream", self.text[start : self.position], body=body))
            elif character == "(" and "(" in stops and pieces and pieces[-1].text.endswith("="):
                self.position += 1
                pieces.append(Piece("array", "", words=self.nested(self.array)))
            elif character in stops:
                break
            elif character == "\\":
                pieces += self.escape(stops, quoted)
            elif character == "`":
                pieces.append(self.backquoted(quoted))
            elif character == "'" and not quoted:
                inside = self.take(_SINGLE_QUOTED) or self.fail("a quote is open")
                pieces.append(Piece("text", inside[1:-1], True))
            elif (not quoted or "}" in stops) and self.take(r'\$?"'):
                pieces += self.nested(self.double_quoted)
            elif character == "$":
                pieces.append(self.nested(lambda: self.dollar(quoted)))
            else:
                text = self.take(_LITERAL)
                if pieces and pieces[-1].kind == "text" and pieces[-1].quoted == quoted:
                    text = pieces.pop().text + text
                pieces.append(Piece("text", text, quoted))
        return tuple(pieces)

    def escape(self, stops: str, quoted: bool) -> Word:
        escaped = self.take(r"(?s)\\.?")[1:] or "\\"
        if escaped == "\n":
            return ()
        if quoted and escaped not in "$`\\" + stops:
            escaped = "\\" + escaped
        return (Piece("text", escaped, True),)

    def double_quoted(self) -> Word:
        start = self.position
        pieces = self.word('"', True)
        if not self.take('"'):
            self.position = start
            self.fail("a quote is open")
        return pieces or (Piece("text", "", True),)

    def backquoted(self, quoted: bool) -> Piece:
        written = self.take(r"(?s)`(?:[^`\\]|\\.)*`") or self.fail("a backquote is open")
        escaped = r'\\([$`\\"])' if quoted else r"\\([$`\\])"
        body = self.inner(re.sub(escaped, r"\1", written[1:-1])).whole()
        return Piece("output", written, quoted, body=body)

    def array(self) -> tuple[Word, ...]:
        words: list[Word] = []
        self.newlines()
        while not self.token(r"\)"):
            words.append(self.next_word() or self.fail("`)` is missing"))
            self.newlines()
        return tuple(words)

    def sum(self, quoted: bool, brackets: str = "()") -> Piece:
        written = self.balanced(brackets[0], brackets[1])
        return Piece("sum", "$" + written, quoted, words=(self.inner(written).word("", True),))

    def dollar(self, quoted: bool) -> Piece:
        start = self.position
        self.position += 1
        if self.is_at_sum():
            return self.sum(quoted)
        if self.text.startswith("[", self.position):
            return self.sum(quoted, "[]")
        if self.take(r"\("):
            body = self.block(")")
            return Piece("output", self.text[start : self.position], quoted, body=body)
        if not quoted and (inside := self.take(r"(?s)'(?:[^'\\]|\\.)*'")):
            if not set(re.findall(r"(?s)\\(.)", inside)) <= set(_ESCAPES):
                return Piece("other", "$" + inside, True)
            value = re.sub(r"\\(.)", lambda escape: _ESCAPES[escape[1]], inside[1:-1])
            return Piece("escapes", "$" + inside, True, value)
        if name := self.take(rf"{_PARAMETER}|[0-9]"):
            return Piece("variable", "$" + name, quoted, name)
        if self.take(r"\{"):
            return self.braced(start, quoted)
        return Piece("text", "$", quoted)

    def braced(self, start: int, quoted: bool) -> Piece:
        counted = self.take(r"#(?=[A-Za-z_]\w*\[[@*]\]\})")
        name = self.take(rf"(?:{_PARAMETER}|[0-9]{{1,4}})(?:\[(?:[@*]|[0-9]{{1,4}})\])?")
        operator = self.take(":?[-=+?]|##?|%%?") if name != "#" else ""
        is_pattern = operator.startswith(("#", "%"))  # which outer quotes do not quote
        rest = self.word("}", quoted and not is_pattern)
        if not self.take(r"\}"):
            self.fail("`}` is missing")
        if counted:
            name = name[:-3] + "[#]"
        kind = "variable" if name and (operator or not rest) else "other"
        return Piece(kind, self.text[start : self.position], quoted, name, operator, (rest,))
