import pytest

from recordreaders import JobError
from recordreaders.model.job_files import make_job, parse_field_option, shipped_folder
from recordreaders.model.writing import as_job_file


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('recrod = "r"', ['unknown key "recrod"', 'Did you mean "record"?']),
        ('[feilds]\na = "a"', ['unknown key "feilds"', 'Did you mean "fields"?']),
        ('fields.a = { path = "a", typ = "int64" }', ["fields.a", 'unknown key "typ"', 'Did you mean "type"?']),
        ('fields.a = { path = "a", fields.b = { pth = "b" } }', ["fields.a.fields.b", 'Did you mean "path"?']),
        ('fields.a = { type = "int64" }', ["fields.a", '"path" is missing']),
        ('fields.a = { path = "a", type = "integer" }', ['field "a"', 'Did you mean "int64"?']),
        ('fields.a = { path = "a", list = "yes" }', ["fields.a", "list", "bool"]),
        ('fields.a = { path = "a", on_error = "skip" }', ["on_error", "fail, null"]),
        ('fields.a = { path = "a", format = "%Y" }', ['field "a"', "dates and times"]),
        ('fields.a = { path = "a", type = "date", format = "%Y %H" }', ["time of day"]),
        ('fields.a = "x:a"', ['field "a"', "not declared"]),
        ('fields.a = "a[["', ['field "a"', "XPath"]),
        ('fields.a = "lower-case(a)"', ["lower-case()"]),
        ('fields.a = ""', ['field "a"', "XPath"]),
        ('record = "a/b"', ["does not name a record"]),
        ('[tables.t]\nrecord = "r"\nencoding = "latin-1"', ["tables.t", "top of the file"]),
        ("# nothing", ["is empty"]),
        ("record = r", ["not valid TOML", "line 1"]),
    ],
)
def test_a_wrong_job_file_names_the_key_and_suggests_the_right_one(text, words, write):
    with pytest.raises(JobError) as raised:
        make_job(write(text, "job.toml"))
    assert all(word in str(raised.value) for word in ["job.toml", *words]), raised.value


def test_a_job_file_as_windows_saves_it(write):
    assert make_job(write('\ufeffrecord = "r"\r\n[fields]\r\n"é" = "a"\r\n', "job.toml")) == make_job(
        record="r", fields={"é": "a"}
    )


@pytest.mark.parametrize("name", sorted(path.stem for path in shipped_folder().glob("*.toml")))
def test_a_shipped_job_is_found_by_name_and_survives_being_written(name, write):
    job = make_job(name)
    again = make_job(write(as_job_file(job), "job.toml"))
    assert again == job and list(again.fields) == list(job.fields)


@pytest.mark.parametrize(
    ("option", "field"),
    [
        ("a=@Id:int64", {"path": "@Id", "type": "int64"}),
        ("a=b:decimal(9,2)", {"path": "b", "type": "decimal(9,2)"}),
        ("a=dc:title", {"path": "dc:title"}),
        ("a=dc:date", {"path": "dc:date"}),
        ("a=dc:date:date", {"path": "dc:date", "type": "date"}),
        ("a=child::date", {"path": "child::date"}),
        ('a=b[@k="x:y"]', {"path": 'b[@k="x:y"]'}),
    ],
)
def test_field_option(option, field):
    assert parse_field_option(option, {"dc"}) == ("a", field)
