"""Text that some layer may drop, cut short, fail to encode or take for a command."""

NUL, SURROGATE, DROPPED = "a\0b", "a\ud800b\udcff", "\x04\x06"  # SmolLM2's tokenizer has no token for the last two.
OPERATORS = '"a" OR NEAR(b* -c) ^title: \\ %_ {0} \' <b>&x'
STRUCTURAL = "\ufeffa\u2028b\ufdd0c\ufffc\u202e\xa0\x1b[2J\x1f"
ODD_TEXTS = [NUL, SURROGATE, DROPPED, OPERATORS, STRUCTURAL]
