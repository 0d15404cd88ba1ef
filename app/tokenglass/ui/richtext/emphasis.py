"""Which asterisks, underscores and backslashes are markup.

CommonMark reads `2*3*4`, `__init__.py` and `C:\\.config` as markup, and overlooks bold beside Chinese punctuation.
These rules for markdown-it replace its own. Where both readings are possible the characters stay, since a stray
asterisk does less harm than a missing one.
"""

import re

from markdown_it.rules_inline import StateInline, emphasis

# Scripts that put no spaces around a word: Chinese, Japanese, Korean, Thai, and their punctuation.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]")
_SPECIAL_NAME = re.compile(r"__\w{1,80}?__(?![^\W_])")
_POWERS = re.compile(r"\*\*\d[^*]{0,80}\*\*\d")
_WILDCARD = re.compile(r"\*(?:[/\\,)\]]|\.[\w*])|\*\*(?:/\*|[,)\]])")
_NAME_GOES_ON = re.compile(r"\.\w|[(\\]")
_POINTER_OR_FACTOR = re.compile(r"(?:\b(?:char|int|void|float|double) \*|\d \*\d).?$")
_ESCAPE = re.compile(r"\\(?:[_`#$~]|\*(?!\.[\w*]))")
_LINE_ESCAPE = re.compile(r"\\[-+>]|\d+\\[.)]")
_PATH = re.compile(r"(?:(?<![A-Za-z])[A-Za-z]:|%|\\|^\.\.?|^~)$|\\[^\W_]")
_LONGEST_WORD = 260


def careful_emphasis(state: StateInline, silent: bool) -> bool:
    text, start = state.src, state.pos
    if silent or text[start] not in "*_":
        return False
    if name := _SPECIAL_NAME.match(text, start, state.posMax):
        state.pending += name[0]
        state.pos = name.end()
        return True
    emphasis.tokenize(state, silent)
    end = state.pos
    delimiters = state.delimiters[start - end :]
    rule = _pair_of_asterisks if text.startswith("**", start) else _other_delimiter
    opens, closes = rule(text, start, end, delimiters[0].open, delimiters[0].close)
    if _WILDCARD.match(text, start) or text[start - 1 : start] == "^":
        opens = False
    for delimiter in delimiters:
        delimiter.open, delimiter.close = opens, closes
    return True


def careful_escape(state: StateInline, silent: bool) -> bool:
    """A backslash vanishes only before a character that would be markup, and never from a path."""
    text, start = state.src, state.pos
    if text[start] != "\\" or start + 1 >= state.posMax:
        return False
    before = text[max(0, start - _LONGEST_WORD) : start]
    line = before.rpartition("\n")[2]
    word = line.rpartition(" ")[2]
    escapes = _LINE_ESCAPE.fullmatch(line + text[start : start + 2]) or (
        _ESCAPE.match(text, start) and not _PATH.search(word)
    )
    if not escapes and text[start + 1] != "\\":
        return False
    if not silent:
        token = state.push("text_special", "", 0)
        token.markup = text[start : start + 2]
        token.content = token.markup[1] if escapes else token.markup
    state.pos += 2
    return True


def _pair_of_asterisks(text: str, start: int, end: int, opens: bool, closes: bool) -> tuple[bool, bool]:
    before, after = _neighbours(text, start, end)
    if _UNSPACED.search(before + after):
        power = before.isalnum() and _POWERS.match(text, start) is not None
        return not after.isspace() and not power, not before.isspace() and before not in "（「『【《"
    operand = before.isalnum() or before in ")]}"
    power = operand and (after.isdigit() or after == "(" or (after == "-" and text[end + 1 : end + 2].isdigit()))
    folders = before in "/\\" and after in "/\\"
    labelled = before in ':.!?`"”%$' and after.isalnum()
    return opens and not operand and not folders and before != "\\", (closes or labelled) and not (power or folders)


def _other_delimiter(text: str, start: int, end: int, opens: bool, closes: bool) -> tuple[bool, bool]:
    """A single asterisk, or underscores. They mark whole words only."""
    before, after = _neighbours(text, start, end)
    inside_word = before.isalnum() or before in ")]}/\\.%!|" or _is_closing_quote(text, start)
    if inside_word or _POINTER_OR_FACTOR.search(text[max(0, start - 8) : end + 1]):
        opens = False
    word_goes_on = (after.isalnum() and not _UNSPACED.match(after)) or _NAME_GOES_ON.match(text, end)
    return opens, closes and not word_goes_on and before not in "/\\^([{"


def _is_closing_quote(text: str, start: int) -> bool:
    return start >= 2 and text[start - 1] in "'\"" and text[start - 2].isalnum()


def _neighbours(text: str, start: int, end: int) -> tuple[str, str]:
    return text[start - 1] if start else " ", text[end : end + 1] or " "
