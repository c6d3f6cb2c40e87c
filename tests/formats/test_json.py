import pytest

from spark_kafka_source.formats import types
from spark_kafka_source.formats.json import ddl
from spark_kafka_source.formats.json.infer import infer

from ..support.formats import parser_for


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a INT, `b``c` Long NOT NULL COMMENT 'it\\'s'", "struct<`a`:int,`b``c`:bigint>"),
        ("STRUCT<\r\n a: decimal, -- note\r\n map numeric(5, 2)\r\n>", "struct<`a`:decimal(10,0),`map`:decimal(5,2)>"),
        ("array<map<string, varchar(3)>>", "array<map<string,string>>"),
    ],
)
def test_ddl_spellings(text, expected):
    assert types.to_ddl(ddl.parse(text)) == expected


def test_no_json_value_shifts_its_neighbours():
    bad = {
        b"": "it is empty",
        b" \n": "it is empty",
        b'{"a": 1}{"a": 2}': "more follows the document at byte 8",
        b'{"a": 1}\n{"a": 2}': "more follows",
        b'{"s": ["x", "y"], "a":': "a value is expected",
        b"3}": "not a JSON object",
        b'[{"a": 1}]': "not a JSON object",
        b"null": "not a JSON object",
        b'{"a": 1,}': "is expected",
        b'{"a": 01}': "a value is expected",
        b'{"a": "1"}': "field a does not fit int",
        b'{"a": 1.0}': "field a does not fit int",
        b'{"a": 2147483648}': "field a does not fit int",
        b'{"s": ["x", "\xff"]}': "field s[] does not fit string",
        b'{"z": "\\x"}': "bad escape",
        b'{"z": ' + b"[" * 100_000: "nested more than 200",
    }
    values = [value for n, each in enumerate(bad) for value in (each, b'{"a": %d, "s": ["%d"]}' % (n, n), None)]
    rows = parser_for("json", "a INT, s ARRAY<STRING>")(values)
    for n, reason in enumerate(bad.values()):
        assert rows[3 * n][0] is None
        assert reason in rows[3 * n][1]
        assert rows[3 * n + 1 : 3 * n + 3] == [({"a": n, "s": [str(n)]}, None), (None, None)]


@pytest.mark.parametrize(
    ("kind", "token"),
    [
        ("DECIMAL(4,2)", "99.995"),
        ("DECIMAL(4,2)", "100"),
        ("DECIMAL(4,2)", "1e999999999999"),
        ("TINYINT", "200"),
        ("BIGINT", "9" * 5000),
        ("DATE", '"2026-02-29"'),
        ("TIMESTAMP", '"2026-01-01T24:00:00"'),
        ("TIMESTAMP", '"01/02/2026"'),
        ("TIMESTAMP", "1767225600000000"),
        ("TIMESTAMP_NTZ", '"2026-01-01T00:00:00Z"'),
        ("BINARY", '"*"'),
        ("BOOLEAN", "1"),
        ("DOUBLE", '"1.5"'),
    ],
    ids=lambda value: value[:20],
)
def test_a_json_value_that_does_not_fit_is_never_altered(kind, token):
    [(value, reason)] = parser_for("json", f"a {kind}")([f'{{"a": {token}}}'.encode()])
    assert (value, "field a does not fit" in reason) == (None, True)


def test_inference_merges_as_sparks_does():
    documents = [b'{"b": 1, "a": [{"x": 1}], "n": null, "m": 1}', b"bad", b'{"b": 1.5, "a": [{"y": true}], "m": "x"}']
    expected = "struct<a:array<struct<x:bigint,y:boolean>>,b:double,m:string,n:string>"
    assert types.to_ddl(infer(documents)).replace("`", "") == expected
    assert infer([b"1", b"{}", b"[" * 100_000]) is None
