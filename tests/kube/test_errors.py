import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.kube.errors import ApiError, Cause


def test_a_status_gives_its_code_reason_causes_and_wait():
    body = b"""{"code":403,"reason":"Forbidden","message":"no","details":
        {"retryAfterSeconds":3,"causes":[{"reason":"NamespaceTerminating","field":"metadata.namespace"}]}}"""
    error = ApiError.parse(0, body)
    assert (error.status, error.reason, str(error), error.retry_after) == (403, "Forbidden", "no", 3)
    assert error.causes == (Cause("NamespaceTerminating", field="metadata.namespace"),)
    assert ApiError.parse(429, body, "7").retry_after == 7


@pytest.mark.parametrize(
    ("body", "message"),
    [(b"service\nunavailable\n", "HTTP 503 service unavailable"), (b"", "HTTP 503"), (b"[1]", "HTTP 503 [1]")],
)
def test_any_other_body_becomes_a_one_line_message(body, message):
    error = ApiError.parse(503, body, "Fri, 01 Jan 2100 00:00:00 GMT")
    assert (error.reason, error.message, error.retry_after) == ("", message, None)


@given(st.binary(), st.text())
def test_no_reply_is_too_odd_to_report(body, retry_after):
    error = ApiError.parse(502, body, retry_after)
    assert error.status == 502
    assert error.message
