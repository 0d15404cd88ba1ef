from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tokenglass.engine.constraints import Constraints
from tokenglass.server.splitter import Splitter

CALL = '<tool_call>\n{"name": "f", "arguments": {"a": "</tool_call>}"}}\n</tool_call>'
CALLED = ("f", '{"a": "</tool_call>}"}')
NONE, TOOLS, BOTH = Constraints(), Constraints(tools=("f",)), Constraints("{}", tools=("f",))


@pytest.mark.parametrize(
    ("constraints", "opened", "text", "expected"),
    [
        (NONE, False, " a <b \n", ("", " a <b \n", [])),
        (NONE, False, "<thin", ("", "<thin", [])),
        (NONE, False, "\n<think>\nhm\n\nso\n</think>\n\nYes </think>", ("hm\n\nso", "Yes </think>", [])),
        (NONE, True, "cut sh", ("cut sh", "", [])),
        (NONE, False, CALL, ("", CALL, [])),
        (TOOLS, False, f"I'll look.\n{CALL}\n{CALL}", ("", "I'll look.", [CALLED, CALLED])),
        (TOOLS, True, f"{CALL}?</think>\n{CALL}", (f"{CALL}?", "", [CALLED])),
        (TOOLS, False, CALL[:30], ("", CALL[:30], [])),
        (BOTH, False, '{"a": "<tool_call> "}', ("", '{"a": "<tool_call> "}', [])),
        (BOTH, True, f"</think>\n{CALL}", ("", "", [CALLED])),
    ],
)
@settings(max_examples=30)
@given(cuts=st.sets(st.integers(0, 180)) | st.just(set(range(180))))
def test_the_parts_are_the_same_however_the_text_arrives(constraints, opened, text, expected, cuts):
    splitter, edges = Splitter(constraints, opened=opened), sorted({0, len(text), *cuts})
    parts = [splitter.add(text[start:end]) for start, end in pairwise(edges)] + [splitter.add("", last=True)]
    calls = [(call.name, call.arguments) for part in parts for call in part.calls]
    assert ("".join(part.reasoning for part in parts), "".join(part.content for part in parts), calls) == expected
