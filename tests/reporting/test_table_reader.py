import pytest

from pytest_optfidelity import SpecError
from pytest_optfidelity.reporting.table_reader import read_metrics_csv

CLEAN = "problem,prompt,llm,cons_recall,obj_rmse\ndiet,cot,a,0.66,2031.5\ndiet,cot,a,1,\n"
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def read_csv_text(tmp_path):
    def read_csv_text(text):
        (tmp_path / "m.csv").write_bytes(text.encode())
        return read_metrics_csv(tmp_path / "m.csv")

    return read_csv_text


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "sep=;\n" + SEMICOLONS.replace(".", ","),
        SEMICOLONS.replace("0.66", "0,66").replace("2031.5", "2.031,5"),
        SEMICOLONS.replace("0.66", "66 %").replace("2031.5", "2\u202f031,50"),
        CLEAN.replace("2031.5", '"2,031.50"').replace("0.66", "6.6E-01"),
        "Results, by LLM,,,,\n,,,,\n" + CLEAN.replace("\n", "\n\n") + "Source: our run,,,,\n",
        CLEAN.replace("problem,prompt,llm,cons_recall,obj_rmse", "Problem,PROMPT,LLM,Cons Recall,obj-RMSE"),
        CLEAN.replace("1,\n", "1,N/A\n"),
        CLEAN.replace("diet,cot,a,1", "Diet.,ｃｏｔ,A,1"),
        CLEAN.replace("1,\n", "1\n") + CLEAN.splitlines()[0],
        "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    ],
)
def test_csv_variants_parse_identically(read_csv_text, text):
    actual = [
        (row["problem"], row["prompt"], row["llm"], row["sample"], row["cons_recall"], row["obj_rmse"])
        for row in read_csv_text(text)[0]
    ]
    assert actual == [
        ("diet", "cot", "a", 0, 0.66, 2031.5),
        ("diet", "cot", "a", 1, 1, None),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no header with the columns problem, prompt and llm"),
        ("problem,prompt,llm,recall\n", ":1: has no column for a metric"),
        (CLEAN.replace("obj_rmse", "Cons recall"), ":1: has a duplicate column 'cons_recall'"),
        (CLEAN.replace("0.66", "high"), ":2: cons_recall is 'high', which is not a number"),
        (CLEAN.replace("0.66", "66"), ":2: cons_recall is 66, and must be from 0 to 1"),
        (CLEAN.replace("2031", "-2031"), ":2: obj_rmse is -2031.5, and must be 0 or more"),
        (CLEAN.replace(".", ","), ":2: has 7 cells, expected at most 5"),
        (CLEAN.replace("a,1", ",1"), ":3: has an empty llm cell"),
        (SEMICOLONS.replace("0.66", "0,66"), "mixes decimal separators"),
        (SEMICOLONS.replace("0.66", "1").replace("2031.5", "2.031"), ":2: 2.031 has an ambiguous decimal separator"),
        ("problem,prompt,llm,verdict\np,q,a,right\n", ":2: verdict is 'right', and must be one of equivalent"),
        ("problem,prompt,llm,verdict,version\np,q,a,,2\n", "upgrade"),
        (CLEAN.replace("diet,cot,a,0", '"diet,cot,a,0'), "quotation mark"),
    ],
)
def test_ambiguous_csv_is_rejected_with_line_number(read_csv_text, text, message):
    with pytest.raises(SpecError, match=message):
        read_csv_text(text)


def test_unknown_column_produces_note(read_csv_text):
    assert read_csv_text(CLEAN.replace("obj_rmse", "obj_rsme"))[1] == ["these columns were not used: obj_rsme"]


def test_accepted_is_derived_from_outcome_or_verdict(read_csv_text):
    text = "problem,prompt,llm,outcome,verdict\np,q,a,passed,different\np,q,a,xfailed,different\np,q,a,,Equivalent\n"
    assert [row["accepted"] for row in read_csv_text(text)[0]] == [True, False, True]
