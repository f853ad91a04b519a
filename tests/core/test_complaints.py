import pytest

from fleet_memory.core.redaction import complaint_in


@pytest.mark.parametrize(
    ("output", "said"),
    [
        ("Out of\n memory", "Out of memory"),
        ('{"error": {"message": "No credit.", "code": 402}}', "No credit."),
        ('[{"error": {"message": "Bad key."}}]', "Bad key."),
        (
            '{"is_error": true, "result": "API Error: 401 {\\"error\\": \\"No.\\"}"}',
            "API Error: 401 No.",
        ),
        ('{"code": 7}', '{"code": 7}'),
        ('{"detail": [{"msg": "field required"}]}', "field required"),
        ("Error: options {} has no model", "Error: options {} has no model"),
        ("expected { at line 3", "expected { at line 3"),
        ('{"a":' * 100_000, ('{"a":' * 60)[:299] + "…"),
    ],
    ids=range(9),
)
def test_a_message_comes_without_the_json_around_it(output, said):
    assert complaint_in(output) == said
