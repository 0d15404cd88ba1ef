"""Writes a disk image in Apple's compressed format, for a computer that has no hdiutil."""

import plistlib
import struct
import zlib
from pathlib import Path

_SECTOR, _CHUNK_SECTORS = 512, 2048
_ZLIB, _END = 0x80000005, 0xFFFFFFFF
_CHUNK = struct.Struct(">II4Q")


def compress(source: Path, target: Path) -> None:
    """The compressed chunks, then their table in a property list, then a trailer that points to both."""
    chunks, sectors, plain_sum, packed_sum = [], 0, 0, 0
    with source.open("rb") as plain, target.open("wb") as image:
        while data := plain.read(_SECTOR * _CHUNK_SECTORS):
            packed = zlib.compress(data)
            chunks.append(_CHUNK.pack(_ZLIB, 0, sectors, len(data) // _SECTOR, image.tell(), len(packed)))
            image.write(packed)
            sectors += len(data) // _SECTOR
            plain_sum, packed_sum = zlib.crc32(data, plain_sum), zlib.crc32(packed, packed_sum)
        length = image.tell()
        chunks.append(_CHUNK.pack(_END, 0, sectors, 0, length, 0))
        table = struct.pack(">4sI3QIi24x", b"mish", 1, 0, sectors, 0, _CHUNK_SECTORS + 8, -2)
        table += _checksum(plain_sum) + struct.pack(">I", len(chunks)) + b"".join(chunks)
        partition = {"Attributes": "0x0050", "Data": table, "ID": "0", "Name": "whole disk (Apple_ISO : 0)"}
        index = plistlib.dumps({"resource-fork": {"blkx": [partition | {"CFName": partition["Name"]}]}})
        image.write(index)
        image.write(struct.pack(">4s3I5Q2I16x", b"koly", 4, 512, 1, 0, 0, length, 0, 0, 1, 1) + _checksum(packed_sum))
        image.write(struct.pack(">2Q120x", length, len(index)) + _checksum(zlib.crc32(plain_sum.to_bytes(4, "big"))))
        image.write(struct.pack(">IQ12x", 2, sectors))


def _checksum(crc: int) -> bytes:
    return struct.pack(">3I124x", 2, 32, crc)
