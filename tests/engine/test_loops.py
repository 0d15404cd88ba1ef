import pytest

from tokenglass.engine.loops import LoopDetector

CHORUS = (
    "Oh the rain, the rain, it falls on me,\nIt falls on the land and it falls on the sea.\nLa la la, la la la!\n\n"
)
SOUND = {
    "a long table": "| n | square | even |\n" + "".join(f"| {n} | {n * n} | {n % 2 == 0} |\n" for n in range(400)),
    "a table whose rows differ in one cell": "".join(f"| Item {n} | yes | yes | no | n/a |\n" for n in range(300)),
    "a song": "".join(f"Verse {n} tells of day {n}.\n\n{CHORUS}" for n in range(20)) + CHORUS * 4,
    "a matrix of zeros": "[0, 0, 0, 0, 0, 0, 0, 0],\n" * 8,
    "a line that was asked for twenty times": "I will not talk in class.\n" * 20,
}


def noticed_at(ids):
    detector = LoopDetector()
    return next((count for count, token in enumerate(ids, 1) if detector.add(token)), None)


@pytest.mark.parametrize("text", SOUND.values(), ids=SOUND)
def test_ordinary_repetition_is_no_loop(tokenizer, text):
    assert noticed_at(tokenizer.encode(text)) is None


@pytest.mark.parametrize(("period", "tokens"), [(1, 400), (9, 400), (100, 600), (1024, 6144)])
def test_a_loop_is_noticed_after_400_tokens_and_6_repeats(period, tokens):
    opening = list(range(5000, 5050))
    assert noticed_at(opening + list(range(period)) * (7000 // period)) == len(opening) + tokens
