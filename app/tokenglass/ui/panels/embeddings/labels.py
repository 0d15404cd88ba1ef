"""Finds room for a map's labels, so that none covers another."""

from collections.abc import Iterator, Sequence

_CELL = 3


class _Floor:
    """Which cells of the picture are taken. A row is one integer with a bit for each cell, which is quick to test."""

    def __init__(self, width: int, height: int) -> None:
        self._width, self._height = width, height
        self._rows = [0] * (height // _CELL + 1)

    def free(self, left: int, top: int, width: int, height: int) -> bool:
        if left < 0 or top < 0 or left + width > self._width or top + height > self._height:
            return False
        mask = _mask(left, width)
        return not any(row & mask for row in self._rows[top // _CELL : (top + height - 1) // _CELL + 1])

    def take(self, left: int, top: int, width: int, height: int) -> None:
        if left < self._width and left + width > 0:
            mask = _mask(max(left, 0), width + min(left, 0))
            for row in range(max(top // _CELL, 0), min((top + height - 1) // _CELL + 1, len(self._rows))):
                self._rows[row] |= mask


def _mask(left: int, width: int) -> int:
    return (2 << ((left + width - 1) // _CELL)) - (1 << (left // _CELL))


def place_labels(
    dots: Sequence[Sequence[int]],
    widths: Sequence[int],
    order: Sequence[int],
    insist: int,
    *,
    size: tuple[int, int],
    height: int,
    radius: int,
) -> dict[int, tuple[int, int]]:
    """The top left corner of each label that has room, by its dot's index. Those early in `order` choose first.

    A label keeps clear of the dots too, except that the first `insist` would sooner cover one than go unshown.
    """
    labels, everything = _Floor(*size), _Floor(*size)
    for x, y in dots:
        everything.take(x - radius, y - radius, 2 * radius, 2 * radius)
    placed: dict[int, tuple[int, int]] = {}
    for place, index in enumerate(order):
        (x, y), width = dots[index], widths[index]
        if not (0 <= x < size[0] and 0 <= y < size[1]):
            continue
        for floor in (everything, labels) if place < insist else (everything,):
            spots = _beside(x, y, width, height, radius + _CELL, corners=place < insist)
            if spot := next((spot for spot in spots if floor.free(*spot, width, height)), None):
                placed[index] = spot
                labels.take(*spot, width, height)
                everything.take(*spot, width, height)
                break
    return placed


def _beside(x: int, y: int, width: int, height: int, gap: int, *, corners: bool) -> Iterator[tuple[int, int]]:
    yield x + gap, y - height // 2
    yield x - gap - width, y - height // 2
    yield x - width // 2, y - gap - height
    yield x - width // 2, y + gap
    if corners:
        yield from ((left, top) for left in (x + gap, x - gap - width) for top in (y - height, y))
