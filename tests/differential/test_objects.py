"""Requests, responses, headers, selectors, items, links and settings, at their edges."""

import json

from tests.differential.running import CASES, python


def test_both_give_or_raise_the_same():
    program = (CASES / "objects.py", CASES / "expressions.txt")
    theirs = json.loads(python(*program).stdout)
    ours = json.loads(python("-m", "nephila.compat", *program).stdout)
    assert len(theirs) > 140
    assert not {"raises NameError", "raises SyntaxError"} & set(theirs.values())
    differing = [line for line in theirs if ours[line] != theirs[line]]
    assert not differing, "\n".join(f"{k}\n- {theirs[k]}\n+ {ours[k]}" for k in differing)
