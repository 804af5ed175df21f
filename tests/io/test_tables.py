import contextlib

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sipred import SipredError, read_corpus
from sipred.io.tables import read_table, write_table

CLEAN = "signal,reference,listener,correctness\nout/a.wav,clean/a.wav,N3,12.5\nout/b.wav,clean/b.wav,N2,100\n"


def summary(path):
    corpus = read_corpus(path)
    return [(r.signal, r.reference, r.listener) for r in corpus.records()], corpus.table["correctness"].tolist()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffTrials;;;\r\n\r\nSignal ; REFERENCE;Listener;Correctness\r\n"
        "out\\a.wav;clean\\a.wav;n3;12,5\r\n;;;\r\n out\\b.wav ;clean\\b.wav;N2;100 %\r\n",
        CLEAN.replace(",", "\t"),
        "sep=|\n" + CLEAN.replace(",", "|"),
        CLEAN.replace("out/b", "signal,reference,listener,correctness\nout/b"),
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_result(tmp_path, text):
    (tmp_path / "clean.csv").write_text(CLEAN)
    (tmp_path / "saved.csv").write_text(text, newline="")
    assert summary(tmp_path / "saved.csv") == summary(tmp_path / "clean.csv")


def test_cells_that_a_workbook_shows_as_percent_are_percent(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        CLEAN.splitlines()[0].split(","),
        ["out/a.wav", "clean/a.wav", "N3", 0.125],
        ["out/b.wav", "clean/b.wav", "N2", 1],
    ):
        book.active.append(row)
    book.active["D2"].number_format = book.active["D3"].number_format = "0.0%"
    book.save(tmp_path / "saved.xlsx")
    (tmp_path / "clean.csv").write_text(CLEAN)
    assert summary(tmp_path / "saved.xlsx") == summary(tmp_path / "clean.csv")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("12.5", "0.125").replace("100", "1").encode(), "proportion"),
        (CLEAN.replace("100", "140").encode(), "line 3: correctness is 140"),
        (CLEAN.replace("N2", "Ann").encode(), "line 3.*'Ann'.*--listeners"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("reference", "signal").encode(), "appears twice"),
    ],
)
def test_a_bad_table_names_the_cause(tmp_path, content, cause):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(SipredError, match=cause):
        read_corpus(tmp_path / "t.csv")


def test_names_stay_text_in_a_spreadsheet_and_come_back_whole(tmp_path):
    names = ["=cmd|' /C calc'!A0", "+1+1", "-a", "@SUM(A1)", "'=x", "-6", "it's"]
    write_table(tmp_path / "t.csv", pd.DataFrame({"name": names, "n": 1}))
    assert [line[0] for line in (tmp_path / "t.csv").read_text().splitlines()[1:]] == [*"'''''-i"]
    assert read_table(tmp_path / "t.csv", lambda header: "name" in header, "")["name"].tolist() == names


@given(
    st.lists(
        st.lists(
            st.sampled_from(
                ["", "a.wav", "N3", "50", "0,5", '"', "signal", "listener", "haspi", "correctness", "gain_db"]
            ),
            max_size=4,
        ),
        max_size=4,
    )
)
def test_any_table_is_read_or_refused(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("signal,listener,correctness\n" * (len(rows) % 2) + "\n".join(map(",".join, rows)))
    with contextlib.suppress(SipredError):
        corpus = read_corpus(path)
        assert len(list(corpus.records())) == len(corpus.table) > 0
