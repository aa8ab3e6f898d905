import re
from dataclasses import replace

import skills_ref

from capgate.api import guides
from capgate.capabilities import BUILT_IN
from tests.support import tokens
from tests.support.client import ok


def faults_in(skill, tmp_path):
    (tmp_path / "capgate").mkdir(exist_ok=True)
    (tmp_path / "capgate/SKILL.md").write_text(skill)
    return skills_ref.validate(tmp_path / "capgate")


def test_the_skill_passes_the_reference_validator_which_can_fail(gateway, tmp_path):
    served = gateway.anonymous.get("/SKILL.md")
    assert served.headers["content-type"] == "text/markdown; charset=utf-8"
    assert faults_in(served.text, tmp_path) == []
    assert faults_in(served.text.replace("name: capgate", "name: Cap Gate"), tmp_path)


def test_the_skill_is_under_1500_tokens_however_large_the_catalog():
    added = [replace(BUILT_IN[0], name=f"plugin{n // 5}.do_thing_{n}") for n in range(1000)]
    for capabilities in (BUILT_IN, [*BUILT_IN, *added]):
        skill = guides.skill("https://gateway.example.com", capabilities)
        assert tokens.count(skill) < 1500
        assert all(capability.name in skill for capability in BUILT_IN)


def test_both_guides_name_this_gateway_and_all_that_it_can_run(gateway, tenant):
    names = [each["name"] for each in tenant.all("/v1/capabilities")]
    for path in ("/SKILL.md", "/llms.txt"):
        text = gateway.anonymous.get(path).text
        assert gateway.url in text
        assert not re.search(r"(?<!\$)\{\{", text)
        assert [name for name in names if name not in text] == []


def test_every_link_in_llms_txt_leads_somewhere(gateway, tenant):
    links = re.findall(r"\]\((\S+)\)", gateway.anonymous.get("/llms.txt").text)
    assert len(links) > len(ok(tenant.get("/v1/capabilities"))["data"])
    assert [link for link in links if not tenant.get(link.removeprefix(gateway.url)).is_success] == []
