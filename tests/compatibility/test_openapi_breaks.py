import pytest

from tests.compatibility.openapi_breaks import breaks

TEXT, WHOLE, NUMBER, NULL = ({"type": kind} for kind in ("string", "integer", "number", "null"))
LIMIT = {"name": "limit", "in": "query", "schema": WHOLE}


def record(*required, **fields):
    return {"type": "object", "properties": fields, "required": list(required)}


def either(*schemas):
    return {"anyOf": list(schemas)}


def one_of(*values):
    return TEXT | {"enum": list(values)}


def document(takes=TEXT, gives=TEXT, **changes):
    def body(name):
        return {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{name}"}}}}

    operation = {
        "operationId": "make",
        "security": [{"tenantKey": []}],
        "parameters": [LIMIT],
        "requestBody": body("In"),
        "responses": {"200": body("Out")},
    }
    return {"paths": {"/a": {"post": operation | changes}}, "components": {"schemas": {"In": takes, "Out": gives}}}


def test_a_route_may_be_added_and_not_removed():
    assert breaks(document(), {"paths": {}}) == ["POST /a was removed"]
    assert breaks({"paths": {}}, document()) == []


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"parameters": []}, "parameters.query.limit was removed"),
        ({"parameters": [LIMIT | {"required": True}]}, "parameters.query.limit is newly required"),
        ({"parameters": [LIMIT | {"schema": TEXT}]}, "parameters.query.limit no longer takes integer"),
        ({"requestBody": {}}, "body as application/json was removed"),
        ({"requestBody": {"required": True, "content": {"application/json": {}}}}, "body is newly required"),
        ({"responses": {"201": {}}}, "200 was removed"),
        ({"security": [{"adminToken": []}]}, "takes another kind of key"),
        ({"operationId": "create"}, "has another operationId, which names it in the SDKs"),
    ],
)
def test_a_change_to_an_operation_is_named(change, fault):
    assert breaks(document(), document(**change)) == [f"POST /a {fault}"]


@pytest.mark.parametrize(
    ("wide", "narrow", "fault"),
    [
        (record(a=TEXT), record(), ".a was removed"),
        (record(a=TEXT), record("a", a=TEXT), ".a is newly required"),
        (record(), record() | {"additionalProperties": False}, "[*] no longer takes any type"),
        (one_of("a", "b"), TEXT | {"const": "a"}, " lost the value 'b'"),
        (TEXT, one_of("a"), " is newly limited to a list of values"),
        (either(TEXT, NULL), TEXT, " no longer takes null"),
        ({"type": ["string", "null"]}, TEXT, " no longer takes null"),
        ({"type": "array", "items": NUMBER}, {"type": "array", "items": WHOLE}, "[*] no longer takes number"),
        (TEXT | {"maxLength": 9}, TEXT | {"maxLength": 8}, " has a lower maxLength"),
        (WHOLE, WHOLE | {"minimum": 0}, " has a higher minimum"),
        (TEXT, TEXT | {"pattern": "^a"}, " has another pattern"),
        (WHOLE | {"default": 1}, WHOLE, " has another default"),
    ],
)
def test_an_input_may_widen_and_not_narrow(wide, narrow, fault):
    assert breaks(document(takes=wide), document(takes=narrow)) == [f"POST /a body{fault}"]
    assert breaks(document(takes=narrow), document(takes=wide)) == []


def test_a_new_input_must_be_optional():
    assert breaks(document(takes=record()), document(takes=record("a", a=TEXT))) == ["POST /a body.a is newly required"]


@pytest.mark.parametrize(
    ("more", "less", "fault"),
    [
        (record("a", a=TEXT), record(), ".a was removed"),
        (record("a", a=TEXT), record(a=TEXT), ".a is newly optional"),
        (either(record(a=TEXT), NULL), either(record(), NULL), ".a was removed"),
        (one_of("a", "b"), one_of("a"), " lost the value 'b'"),
        (TEXT, either(TEXT, NULL), " may now be null"),
        (WHOLE, NUMBER, " may now be number"),
        (TEXT, {}, " may now be any type"),
        (TEXT | {"format": "date-time"}, TEXT, " has another format"),
    ],
)
def test_an_output_may_promise_more_and_not_less(more, less, fault):
    assert breaks(document(gives=more), document(gives=less)) == [f"POST /a 200{fault}"]
    assert breaks(document(gives=less), document(gives=more)) == []


def test_a_schema_that_contains_itself_is_compared():
    itself = {"$ref": "#/components/schemas/Out"}
    old, new = (document(gives=record(child=itself, size=size)) for size in (WHOLE, TEXT))
    assert breaks(old, new) == ["POST /a 200.size may now be string"]
