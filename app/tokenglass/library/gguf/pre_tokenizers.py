"""How text is cut into words before BPE merges them. A GGUF file holds only the rule's name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PreTokenizer:
    """How a text is cut into words before merging. Each of `patterns` cuts the pieces that the one before it left.

    With `ignore_merges`, a word that is in the vocabulary is taken whole. `adds_start` is what holds where the file
    does not say whether a text begins with the start token.
    """

    patterns: tuple[str, ...]
    ignore_merges: bool = False
    adds_start: bool = False


_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_DIGIT, _THREE_DIGITS = r"\p{N}", r"\p{N}{1,3}"


def _gpt4(digits: str) -> str:
    return rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}"


def _by_case(digits: str, ending: str = "") -> str:
    """A capital after a small letter starts a new word."""
    words = f"{_LEAD}{_UPPER}*{_LOWER}+{ending}|{_LEAD}{_UPPER}+{_LOWER}*{ending}"
    return rf"{words}|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"


_NAMED = {
    "gpt-2 phi-2 mpt olmo granite-docling": PreTokenizer((_GPT2,)),
    "smollm starcoder refact command-r minerva-7b": PreTokenizer((_DIGIT, _GPT2)),
    "llama-bpe llama3 llama-v3 falcon3": PreTokenizer((_gpt4(_THREE_DIGITS),), ignore_merges=True, adds_start=True),
    "dbrx smaug-bpe": PreTokenizer((_gpt4(_THREE_DIGITS),)),
    "qwen2 deepseek-r1-qwen megrez stablelm2": PreTokenizer((_gpt4(_DIGIT),)),
    "minicpm5": PreTokenizer((_THREE_DIGITS, _gpt4(r"\p{N}+")), ignore_merges=True),
    "tekken": PreTokenizer((_by_case(_DIGIT),), ignore_merges=True, adds_start=True),
    "gpt-4o": PreTokenizer((_by_case(_THREE_DIGITS, f"{_CONTRACTION}?"),)),
    "deepseek-coder": PreTokenizer(
        (r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+", _DIGIT)
    ),
}
PRE_TOKENIZERS = {name: rule for names, rule in _NAMED.items() for name in names.split()}
