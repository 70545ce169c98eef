"""Strategies that spoil a sound file, in its bytes or in one value of its JSON."""

import json
from contextlib import contextmanager

from hypothesis import strategies as st

from training.errors import TrainingError

JUNK = (None, True, -1, 0, 1, 3, 10**9, 0.0, -0.5, 1e-320, 1e30, "", "x", "F16", "BF16", "I32", [], [0], [[]], {})


@st.composite
def spoilt_bytes(draw, content):
    """Headers lie at the ends of a file, so those get most of the damage."""
    last = len(content) - 1
    place = draw(st.integers(0, last) | st.integers(0, min(last, 400)) | st.integers(max(last - 400, 0), last))
    junk = draw(st.binary(min_size=1, max_size=4) | st.sampled_from([bytes([content[place] ^ 1]), bytes(64)]))
    rest = draw(st.sampled_from([place + len(junk)] * 4 + [place, len(content)]))  # overwritten, pushed on, or cut off
    return content[:place] + junk + content[rest:]


def _places(value, path=()):
    """The first and the last item of a list stand for the rest."""
    keys = value if isinstance(value, dict) else {0, len(value) - 1} if isinstance(value, list) and value else ()
    return [place for key in keys for place in [(*path, key), *_places(value[key], (*path, key))]]


def spoilt_json(text):
    """One value is replaced, or left out."""

    def spoil(place, junk):
        holder = root = json.loads(text)
        for key in place[:-1]:
            holder = holder[key]
        if junk is ...:
            del holder[place[-1]]
        else:
            holder[place[-1]] = junk
        return json.dumps(root)

    return st.builds(spoil, st.sampled_from(_places(json.loads(text))), st.just(...) | st.sampled_from(JUNK))


@st.composite
def spoilt_tensor_file(draw, content, key=None):
    """A safetensors file with other bytes, a tensor of another type, or other JSON under `key` in its metadata."""
    end = 8 + int.from_bytes(content[:8], "little")
    header, kind = json.loads(content[8:end]), draw(st.sampled_from(["bytes", "type", *[key] * 6 * bool(key)]))
    if kind == "bytes":
        return draw(spoilt_bytes(content))
    if kind == "type":
        tensor = header[draw(st.sampled_from(sorted(header.keys() - {"__metadata__"})))]
        halves = {"dtype": "BF16", "shape": [*tensor["shape"], 2]}
        tensor.update(draw(st.sampled_from([{"dtype": "I32"}, halves, {"shape": [*tensor["shape"], 1]}])))
    else:
        header["__metadata__"][key] = draw(spoilt_json(header["__metadata__"][key]))
        header["__metadata__"].pop("card_sha256", None)  # as in an older file, or the checksum would refuse them all
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text + content[end:]


@contextmanager
def or_refused(path, kind=TrainingError):
    """The block may fail only with our own message, which names the file."""
    try:
        yield
    except kind as error:
        assert str(path) in str(error)
