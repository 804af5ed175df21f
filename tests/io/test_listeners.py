import contextlib
import json

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sipred import Fibres, Listener, SipredError, read_listeners
from sipred.io.listeners import listener_to_json, listeners_from_json, parse_fibres, parse_listener, resolve_listener

ANN = Listener({500: 20, 1000: 32.5, 4000: 60}, {500: 25, 4000: 120})
FORMS = {
    "wide": "listener,ear,500,1000,4000\nA,left,20,32.5,60\nA,right,25,,NR\n",
    "spreadsheet": "\ufeffAudiograms, May 2026\r\n\r\n"
    " ID ; Ear ;500 Hz;1k;4 kHz;\r\n;;;;\r\nA; L ;20;32,5;60 dB;\r\n;R;25;NA;nr;\r\n",
    "ear in the column": "id\tL500\tL1000\tL4000\tR_500\t1000_R\tright 4k\tbone 4000\nA\t20\t32.5\t60\t25\t-\tNR\t71\n",
    "thousands": 'id,ear,500,"1,000","4,000"\nA,left,20,32.5,60\nA,right,25,,NR\n',
    "long": "Subject,Side,Frequency (Hz),Threshold (dB HL)\n"
    "A,L,500,20\nA,L,4k,60\nA,L,1000,32.5\nA,R,500,25\nA,R,4000,NR\n",
    "long by ear": "name;Frequency (kHz);Left;Right\nA;0,5;20;25\nA;1;32,5;\nA;4;60;NR\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_tables_as_people_save_them(tmp_path, form):
    (tmp_path / "people.csv").write_text(FORMS[form], newline="")
    assert read_listeners(tmp_path / "people.csv") == {"A": ANN}


def test_a_workbook_with_a_cover_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this study"])
    sheet = book.create_sheet()
    for row in (
        ["Thresholds"],
        [],
        ["ID", "Ear", 500, "1k", 4000.0],
        ["A", "Left", 20, 32.5, 60],
        [None, "Right", 25, None, "NR"],
    ):
        sheet.append(row)
    book.save(tmp_path / "people.xlsx")
    assert read_listeners(tmp_path / "people.xlsx") == {"A": ANN}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,500,1000\nA,20,999\n", "line 2, listener A.*999"),
        ("id,500,1000\nA,20,loud\n", "'loud' is not a number"),
        ("id,0.5,1,2\nA,20,30,40\n", "not kHz"),
        ("id,500,1000\nA,20,30\nA,25,35\n", "given twice"),
        ("id,ear,500,1000\nA,left,20,30\n", "right ear has no thresholds"),
        ("id,500,1000\nA,20,5,30,5\n", "more cells than the header"),
        ("id,500,1000,1500 or so\nA,20,30,40\n", "1500_or_so"),
        ("id,approx 500,1000,2000\nA,20,30,40\n", "approx_500"),
        ("id,age\nA,70\n", "no header row"),
    ],
)
def test_ambiguous_tables_name_the_cause(tmp_path, text, cause):
    (tmp_path / "people.csv").write_text(text)
    with pytest.raises(SipredError, match=cause):
        read_listeners(tmp_path / "people.csv")


def test_claritys_json_keeps_ears_and_fibres(tmp_path):
    person = Listener(ANN.left, ANN.right, Fibres(high={500: 13, 4000: 7}, low=0), "A")
    nsim_profile = Listener.standard("Sloping-cnd40")
    (tmp_path / "people.json").write_text(
        json.dumps({"A": listener_to_json(person), "B": listener_to_json(nsim_profile)})
    )
    assert read_listeners(tmp_path / "people.json") == {"A": person, "B": nsim_profile}
    assert resolve_listener(f"{tmp_path}/people.json#A") == person


def test_fibres_are_always_named(tmp_path):
    (tmp_path / "people.csv").write_text("id,500,1000,low,high\nA,20,30,0,500:13/4000:7\n")
    assert (
        read_listeners(tmp_path / "people.csv")["A"].fibres
        == parse_fibres("low=0, high=500:13/4k:7")
        == Fibres(high={500: 13, 4000: 7}, low=0)
    )
    with pytest.raises(SipredError, match="name them"):
        parse_fibres("5,5,12")


def test_inline_specs():
    assert parse_listener("500:20,1k:32.5,4000:60/500:25,4 kHz:NR") == ANN
    assert parse_listener("n2/N4").ears == (Listener.standard("N2").left, Listener.standard("N4").left)


@given(st.text("0123456789:,./-kNRSe =highlow", max_size=24))
def test_any_spec_is_understood_or_refused(spec):
    with contextlib.suppress(SipredError):
        assert all(-20 <= level <= 130 for level in parse_listener(spec).left.thresholds_db_hl)
    with contextlib.suppress(SipredError):
        assert (parse_fibres(spec).at([1000]) >= 0).all()


VALUES = st.recursive(
    st.none() | st.integers(-50, 9000) | st.text(max_size=3), lambda inner: st.lists(inner, max_size=3), max_leaves=6
)


@given(
    st.dictionaries(
        st.sampled_from(["audiogram_cfs", "audiogram_levels_l", "audiogram_levels_r", "fibres"]), VALUES, min_size=3
    )
)
def test_any_json_is_understood_or_refused(entry):
    with contextlib.suppress(SipredError):
        assert listeners_from_json({"A": entry})["A"].left.frequencies_hz
