import json

import pytest
from support.cases import as_json, load_cases, write_case

import recordreaders

CASES = load_cases("splitting", "inputs", "shapes")


@pytest.mark.parametrize("name", CASES)
def test_case_at_every_split_size(name, scanner, tmp_path):
    case = CASES[name]
    source, options = write_case(case, tmp_path)
    length, messages = source.stat().st_size, set()
    for size in range(length + 1, 0, -1) if scanner == "compiled" else (length, 7):
        if "error" in case:
            with pytest.raises(recordreaders.Error) as raised:
                recordreaders.read(source, split_size=size, **options).read_all()
            messages.add(str(raised.value).replace(str(tmp_path), ""))
            continue
        rows = recordreaders.read(source, split_size=size, **options).read_all().to_pylist()
        assert as_json(rows) == as_json(json.loads(case["rows"])), size
        if "rejected" in case:
            assert len(options["rejects"].read_bytes().splitlines()) == case["rejected"], size
    if "error" in case:
        (message,) = messages
        assert all(word in message for word in case["error"]), message
