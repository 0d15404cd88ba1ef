"""Where a fenced code block ends."""

import re
from dataclasses import dataclass, replace
from typing import Self

from tokenglass.ui.richtext.lines import indentation

FENCE = re.compile(r"(`{3,}(?!.*`)|~{3,})[ \t]*([\w+#.-]{0,24})")
_MARKDOWN = ("markdown", "md", "mdx")
_PROSE = (*_MARKDOWN, "text", "txt", "plaintext", "")


@dataclass(frozen=True)
class Fence:
    """An open code block. An indented one has no `marker`.

    Models put one code block inside another with fences of the same length, in a README or a docstring. CommonMark
    would end the outer block at the inner one's end, and then set the prose after it as code.
    """

    marker: str
    indent: int
    language: str = ""
    nested: int = 0
    in_string: bool = False
    after_colon: bool = False

    def after(self, line: str) -> Self | None:
        """The block once it has taken the line, or None if the line closes it."""
        text = line.strip()
        if not text:
            return self
        nested, language = self.nested, self.language.lower()
        if text.startswith(self.marker) and indentation(line) < self.indent + 4 and (match := FENCE.match(text)):
            if text.strip(self.marker[0]):
                nested += bool(match[2]) and (language in _PROSE or self.in_string)
            elif nested:
                nested -= 1
            elif self.after_colon:
                nested = 1
            else:
                return None
        in_string = self.in_string ^ bool((text.count('"""') + text.count("'''")) % 2)
        after_colon = language in _MARKDOWN and text.rstrip("*").endswith((":", "："))
        if (nested, in_string, after_colon) == (self.nested, self.in_string, self.after_colon):
            return self
        return replace(self, nested=nested, in_string=in_string, after_colon=after_colon)
