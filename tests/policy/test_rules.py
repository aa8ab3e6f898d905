"""Rules, their warnings and what they hide, as pure functions."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capgate.runtime.catalog.capability import PER_CALL, Act, Effect
from capgate.runtime.limits.schemas import Limits
from capgate.runtime.policy.acts import ways_to_run
from capgate.runtime.policy.review import idle_rules, warnings
from capgate.runtime.policy.rules import judge
from capgate.runtime.policy.schemas import Action, Policy, Rule
from capgate.runtime.policy.withholding import catalog_under

IMAGE, READ = Act("image.generate", Effect.CREATE), Act("web.read", Effect.READ)
DRAFT, PUBLISH = Act("page.deploy", Effect.WRITE), Act("page.publish", Effect.PUBLISH)


def rule(action, capability=None, effect=None, above=None):
    return Rule(action=action, capability=capability, effect=effect, above_credits=above)


TABLE = Policy(
    rules=[
        rule("deny", "image.*", above=100),
        rule("allow", "image.generate"),
        rule("approve", effect="publish"),
        rule("allow", "page.*", "write"),
        rule("approve", above=0),
    ],
    default="deny",
)


@pytest.mark.parametrize(
    ("acts", "credits", "action", "number"),
    [
        ([IMAGE], 101, "deny", 1),
        ([IMAGE], 100, "allow", 2),
        ([PUBLISH], 0, "approve", 3),
        ([DRAFT], 0, "allow", 4),
        ([READ], 1, "approve", 5),
        ([READ], 0, "deny", None),
        ([DRAFT, PUBLISH], 0, "approve", 3),
        ([PUBLISH, READ, DRAFT], 0, "deny", None),
    ],
)
def test_the_first_rule_that_holds_decides_and_the_strictest_act_wins(acts, credits, action, number):
    verdict = judge(TABLE, acts, credits)
    assert (verdict.action, verdict.number) == (action, number)


def test_a_refusal_names_the_rule_by_number_and_in_words():
    assert judge(TABLE, [IMAGE], 120).refusal().detail == (
        "Rule 1 of the policy (deny image.* above 100 credits) refuses image.generate at 120 credits."
    )
    assert "its default is to deny" in judge(TABLE, [READ], 0).refusal().detail


@pytest.mark.parametrize(
    ("rules", "why"),
    [
        ([rule("deny", "image.genrate")], "there is no such capability. Did you mean 'image.generate'?"),
        ([rule("deny", "Video")], "there is no such capability. Did you mean 'video.*'?"),
        ([rule("deny", "web.read", "publish")], "the effect of web.read is read, never publish."),
        ([rule("deny", "page.deploy", "read")], "the effect of page.deploy is write or publish, never read."),
        ([rule("deny", "drive.*", above=0)], "all that it covers is free."),
        ([rule("deny", effect="publish", above=5)], "all that it covers is free."),
        ([rule("deny", "workflow.run", above=5)], "a run has no price of its own."),
        ([rule("deny", "workflow.*", "write")], "the effect of workflow.* is by_step, never write."),
        ([rule("allow", "image.*"), rule("deny", "image.edit")], "rule 1 comes before it"),
        ([rule("approve", above=10), rule("deny", above=100)], "rule 1 comes before it"),
        ([rule("allow", "*"), rule("deny", effect="external")], "rule 1 comes before it"),
        ([rule("allow", effect="write"), rule("allow", effect="publish"), rule("deny", "job.*")], "rules 1, 2 come"),
    ],
)
def test_a_rule_that_can_never_match_is_pointed_out_with_the_reason(catalog, rules, why):
    (warning,) = warnings(catalog, Policy(rules=rules))
    assert warning.startswith(f"Rule {len(rules)} (deny ")
    assert f") can never match: {why}" in warning


@pytest.mark.parametrize(
    "rules",
    [
        [rule("deny", above=100), rule("approve", above=10), rule("allow")],
        [rule("allow", "page.deploy", "write"), rule("approve", "page.deploy")],
        [rule("deny", "job.undo", "publish")],
        [rule("approve", effect="external")],
        [rule("allow", "*"), rule("approve", "workflow.run")],
    ],
)
def test_sound_rules_bring_no_warning(catalog, rules):
    assert warnings(catalog, Policy(rules=rules)) == []


@pytest.mark.parametrize(("own", "operators", "count"), [(101, 100, 1), (100, 100, 0), (101, None, 0), (None, 0, 0)])
def test_a_cap_above_the_operators_is_pointed_out(catalog, own, operators, count):
    assert len(warnings(catalog, Policy(monthly_credits=own), Limits(monthly_credits=operators))) == count


@pytest.mark.parametrize(
    ("name", "rules", "shown"),
    [
        ("image.generate", [rule("deny", "image.*")], False),
        ("image.generate", [rule("approve", "image.*"), rule("deny")], True),
        ("image.generate", [rule("deny", above=10)], True),
        ("image.generate", [rule("deny", above=9)], False),
        ("image.generate", [rule("allow", above=10), rule("deny")], True),
        ("web.search", [rule("allow", above=10), rule("deny")], False),
        ("drive.list", [rule("allow", above=0), rule("deny")], False),
        ("page.deploy", [rule("deny", effect="publish")], True),
        ("page.deploy", [rule("deny", effect="write")], True),
        ("page.deploy", [rule("deny", effect="write"), rule("deny", "page.publish")], False),
        ("job.undo", [rule("deny", effect="write")], True),
        ("workflow.run", [rule("allow", "drive.list"), rule("deny")], True),
        ("workflow.run", [rule("allow", "workflow.run"), rule("deny")], False),
        ("workflow.run", [rule("deny", effect="by_step")], False),
        ("job.undo", [rule("allow", "job.undo"), rule("deny")], False),
    ],
)
def test_the_catalog_leaves_out_only_what_no_input_or_price_could_run(catalog, name, rules, shown):
    assert (name in catalog_under(catalog, Policy(rules=rules)).capabilities) is shown


policies = st.builds(
    Policy,
    default=st.sampled_from(Action),
    rules=st.lists(
        st.builds(
            rule,
            st.sampled_from(Action),
            st.sampled_from([None, "*", "image.*", "*.read", "web.read", "page.*", "page.deploy", "job.undo", "no"]),
            st.sampled_from([None, None, "read", "create", "write", "publish"]),
            st.sampled_from([None, None, 0, 9, 10, 25]),
        ),
        max_size=6,
    ),
)


@given(policies)
def test_a_rule_is_reported_exactly_when_it_decides_nothing(catalog, policy):
    jobs = {
        (act, credits)
        for each in catalog.capabilities.values()
        for acts in ways_to_run(catalog, each)
        for act in acts
        for credits in ((0, 1, 10, 11, 26) if each.unit else (0,))
    } | {(Act("mounted.tool", Effect.EXTERNAL), credits) for credits in (0, 1, 10, 11, 26)}
    deciding = {judge(policy, [act], credits).number for act, credits in jobs}
    reported = {number for number, _ in idle_rules(catalog, policy)}
    assert reported == set(range(1, len(policy.rules) + 1)) - deciding


@given(policies)
def test_a_capability_is_left_out_exactly_when_every_job_of_it_is_denied(catalog, policy):
    withheld = catalog_under(catalog, policy).withheld
    no_step_is_left = all(each.is_parent or each.name in withheld for each in catalog.configured())
    for each in catalog.configured():
        prices = (0,) if each.unit is None else (10,) if each.unit is PER_CALL else (10, 20, 30)
        verdicts = (judge(policy, acts, price) for acts in ways_to_run(catalog, each) for price in prices)
        is_denied = all(verdict.action is Action.DENY for verdict in verdicts)
        assert (each.name in withheld) is (is_denied or (each.is_parent and no_step_is_left))
