import locale
import subprocess
import sys
from datetime import datetime, timedelta

import pytest

from tokenglass.text.dates import english_strftime
from tokenglass.text.messages import Message
from tokenglass.text.template import ChatTemplate, Variables

FORM = "%a %A %b %B %p %d %Y %% %%b %c %x %X"


def test_it_writes_what_the_c_locale_does():
    before = locale.setlocale(locale.LC_TIME)
    locale.setlocale(locale.LC_TIME, "C")
    try:
        for moment in (datetime(2026, 1, 1) + timedelta(days=29, hours=5) * step for step in range(14)):
            assert english_strftime(moment, FORM) == moment.strftime(FORM)
    finally:
        locale.setlocale(locale.LC_TIME, before)


@pytest.mark.skipif(sys.platform != "linux", reason="It builds a locale with glibc's localedef.")
def test_a_prompt_has_the_same_date_in_a_german_locale(tmp_path, monkeypatch):
    months = ";".join(f'"{name}"' for name in ["Jan"] * 11 + ["Dez"])
    days = ";".join(['"Tag"'] * 7)
    formats = 'd_t_fmt "%d.%m."\nd_fmt "%d.%m."\nt_fmt "%T"\nam_pm "";""'
    (tmp_path / "de").write_text(
        f"LC_TIME\nabday {days}\nday {days}\nabmon {months}\nmon {months}\n{formats}\nEND LC_TIME\n"
    )
    codes = "".join(f"<U{code:04X}> /x{code:02x}\n" for code in range(128))
    (tmp_path / "map").write_text(f"<code_set_name> ANSI_X3.4-1968\n<escape_char> /\nCHARMAP\n{codes}END CHARMAP\n")
    subprocess.run(
        ["localedef", "-c", "-f", tmp_path / "map", "-i", tmp_path / "de", tmp_path / "de_XX"], capture_output=True
    )
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    before, day = locale.setlocale(locale.LC_TIME), datetime(2026, 12, 5)
    locale.setlocale(locale.LC_TIME, "de_XX")
    try:
        assert day.strftime("%b") == "Dez"
        template = ChatTemplate("{{ strftime_now('%d %b %Y') }}", {})
        assert template.render([Message("user", "Hi")], Variables(now=day)) == "05 Dec 2026"
    finally:
        locale.setlocale(locale.LC_TIME, before)
