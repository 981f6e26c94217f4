"""Hunks carry an edit from CI's checkout to the repository's file, and to no other."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.errors import BadInput
from bot.markers.hunks import file_patch, patched

lines = st.lists(st.sampled_from(["a = 1", "", "    b = 'é'", "# c"]), min_size=1, max_size=8)


def saved(lines, newline="\n", encoding="utf-8"):
    return "".join(line + newline for line in lines).encode(encoding)


@given(lines, lines, st.sampled_from(["\n", "\r\n"]), st.sampled_from(["utf-8", "utf-8-sig"]))
def test_hunks_give_the_same_edit_whatever_the_files_line_endings(old, new, newline, encoding):
    patch = file_patch("t.py", saved(old, "\r\n"), saved(new, "\r\n"))

    assert patched(patch, saved(old, newline, encoding)) == saved(new, newline, encoding)
    assert patched(file_patch("t.py", None, saved(new)), None) == saved(new)
    with pytest.raises(BadInput, match="not the file"):
        patched(patch, saved([*old, "more"]))
