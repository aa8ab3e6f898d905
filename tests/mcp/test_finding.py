import json
from dataclasses import replace

import jsonschema

from capgate.capabilities import BUILT_IN
from capgate.content import json_schemas
from capgate.mcp import finding
from capgate.runtime.catalog.catalog import Catalog
from tests.support import tokens

FREE = [each for each in BUILT_IN if each.unit is None]


def test_the_index_names_just_what_rest_lists(tenant, tools):
    listed = tools.find().partition("\nfind")[0].replace(",", "").split()
    assert sorted(listed) == sorted(each["name"] for each in tenant.all("/v1/capabilities"))


def test_a_query_gives_a_few_signatures_and_one_that_finds_nothing_gives_the_index(tools):
    found = tools.find(query="publish a landing page")
    assert "page.deploy(site, files?" in found
    assert found.count(" -> ") == finding.MOST_MATCHES
    assert "drive.upload, " in tools.find(query="zzzz")


def test_the_name_of_a_family_gives_its_signatures(tools):
    assert tools.find(name="web") == tools.find(name="web.*")
    assert "web.read(url" in tools.find(name="web")
    assert "Did you mean 'web.read'" in tools.error("find", "not_found", name="web.reed")["detail"]


def test_each_capability_in_full_has_a_plain_schema_that_its_example_fits(tenant, tools):
    for each in tenant.all("/v1/capabilities"):
        full = json.loads(tools.find(name=each["name"]))
        jsonschema.validate(full["example"]["input"], full["input_schema"])
        assert not [
            word for word in ("$ref", "$defs", '"null"', '"title": "') if word in json.dumps(full["input_schema"])
        ]
        assert full["output"]


def test_models_come_with_their_prices_and_what_they_take(tools):
    veo, kling = json.loads(tools.find(name="video.generate"))["models"]
    assert (veo["name"], veo["price"]) == ("veo", "5 credits per second")
    assert "16:9" in veo["takes_only"]["aspect_ratio"]["values"]
    assert kling["takes_only"]["first_frame"]["required"]


def test_the_instructions_name_only_the_families_that_are_configured():
    said = finding.instructions(Catalog(BUILT_IN, [], {}))
    assert ("drive" in said.partition(". ")[0], "video" in said) == (True, False)


def test_a_catalog_of_thousands_still_has_short_instructions_and_a_bounded_index():
    def catalog(servers):
        names = (f"mcp.server{server}.tool{tool}" for server in range(servers) for tool in range(100))
        return Catalog([*FREE, *(replace(FREE[0], name=name) for name in names)], [], {})

    assert finding.instructions(catalog(50)) == finding.instructions(catalog(1))
    assert tokens.count(finding.index(catalog(50))) < 1000


def test_a_plain_schema_keeps_fields_and_values_that_look_like_keywords():
    schema = {
        "title": "Input",
        "properties": {
            "title": {"title": "Title", "type": ["string", "null"], "default": None},
            "style": {"anyOf": [{"$ref": "#/$defs/Style"}, {"type": "null"}], "description": "Its\n  own."},
        },
        "$defs": {"Style": {"type": "object", "description": "Shared.", "default": {"title": "a"}}},
    }
    style = {"type": "object", "description": "Its own.", "default": {"title": "a"}}
    assert json_schemas.plain(schema) == {"properties": {"title": {"type": "string"}, "style": style}}


def test_definitions_that_hold_themselves_or_double_at_each_level_stay_small():
    tree = {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#"}}}}
    assert json_schemas.plain(tree)["properties"]["children"]["items"] == {"type": "object"}
    levels = {str(n): {"properties": {side: {"$ref": f"#/$defs/{n + 1}"} for side in "ab"}} for n in range(40)}
    assert len(json.dumps(json_schemas.plain({"$ref": "#/$defs/0", "$defs": levels}))) < 20_000
