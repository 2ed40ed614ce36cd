import io
from itertools import count
from types import SimpleNamespace

from gatesim.io import progress


def test_redirected_progress_is_an_occasional_plain_line(monkeypatch, capsys):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=count().__next__))
    with progress.report_progress("sweep", 70, is_enabled=True) as advance:
        for _ in range(70):
            advance(1)
    assert capsys.readouterr().err == "sweep: 43% after 30 s\nsweep: 86% after 60 s\n"


def test_a_terminal_gets_a_bar(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setattr(progress, "_BAR_DELAY_SECONDS", 0)
    with progress.report_progress("sweep", 2, is_enabled=True) as advance:
        advance(1)
    assert terminal.getvalue().startswith("\rsweep:   0%|")
