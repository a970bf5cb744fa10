"""The counts of a run, when two processes write them during an upgrade."""

import json
from types import SimpleNamespace

from websearch.proxy import status
from websearch.proxy.status import Status


def test_a_process_and_its_successor_lose_none_of_each_others_counts(tmp_path, monkeypatch):
    file = tmp_path / "counts.json"
    monkeypatch.setattr(status, "ctx", SimpleNamespace(options=SimpleNamespace(websearch_status=str(file))))
    former, successor = Status(), Status()
    former.resume()
    former.counts.port, former.counts.turns, former.counts.refused_edit = 8080, 5, "a typo"
    former.write()
    successor.resume()
    successor.counts.refused_edit = ""
    for _ in range(3):
        former.counts.turns += 1
        successor.counts.turns += 10
        successor.write()
        former.write()
    former.counts.warnings.append("late")
    former.counts.first_failure = "a failure"
    former.write()
    successor.write()
    counts = json.loads(file.read_text())
    assert (counts["port"], counts["turns"], counts["warnings"]) == (8080, 38, ["late"])
    assert (counts["first_failure"], counts["refused_edit"]) == ("a failure", "")
    assert list(tmp_path.iterdir()) == [file]
