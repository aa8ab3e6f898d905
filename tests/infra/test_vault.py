import pytest
from hypothesis import given
from hypothesis import strategies as st

from capgate.infra.errors import Conflict
from capgate.infra.vault import Vault

OURS, OTHER = Vault("a" * 32), Vault("b" * 32)


@given(st.text())
def test_what_one_process_seals_another_with_the_same_key_unseals(text):
    assert Vault("a" * 32).unseal(OURS.seal(text)) == text


def test_equal_secrets_do_not_look_equal_when_sealed():
    assert OURS.seal("secret") != OURS.seal("secret")


def test_a_changed_key_is_named_as_the_reason_that_a_secret_cannot_be_read():
    with pytest.raises(Conflict, match="CAPGATE_SECRET_KEY"):
        OTHER.unseal(OURS.seal("secret"))


def test_a_signature_holds_for_one_key_purpose_and_text():
    signature = OURS.sign("links", "text")
    assert OURS.is_signed("links", "text", signature)
    assert not OTHER.is_signed("links", "text", signature)
    assert not OURS.is_signed("cookies", "text", signature)
    assert not OURS.is_signed("links", "other text", signature)


@given(st.text())
def test_any_other_text_is_simply_not_the_signature(text):
    assert not OURS.is_signed("links", "text", text)
