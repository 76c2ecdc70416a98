"""The API conforms to its OpenAPI schema."""

import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st

pytestmark = pytest.mark.slow

CHECK_NAMES = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
]


@pytest.fixture(scope="module")
def schema(sample):
    """The published schema, bound to the sample site's application."""
    return schemathesis.openapi.from_wsgi("/api/openapi.json", sample.client.application)


@pytest.mark.parametrize("endpoint", ["search", "similar", "browse", "compare", "suggest", "status", "cluster"])
@settings(max_examples=40)
@given(data=st.data())
def test_responses_conform_to_schema(schema, endpoint, data):
    (operation,) = schema[f"/api/{endpoint}"].values()
    case = data.draw(operation.as_strategy())
    # A generated query or URL almost never matches a page.
    uses_matching_query = data.draw(st.booleans())
    if uses_matching_query and endpoint != "status" and case.method == "GET":
        case.query = {**(case.query or {}), "q": "java", "url": "crawl_data/index.html"}
    case.call_and_validate(checks=[getattr(schemathesis.checks, name) for name in CHECK_NAMES])
