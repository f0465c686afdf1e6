import pytest

import logd
from logd.protocol.errors import did_you_mean
from logd.protocol.names import as_name, check_name


@pytest.mark.parametrize("name", ["movements", "a", "_x", "9", "Bank.eu-west_1", "n" * 249])
def test_plain_names_are_accepted(name):
    assert check_name("topic", name) == name


@pytest.mark.parametrize(
    "name",
    ["", ".", "..", "-x", "a/b", "a b", "a\n", "año", "\x1b[2J", "n" * 250, "n" * 10**5, None, 7, b"a"],
    ids=lambda name: f"{name!r:.12}",
)
def test_any_other_name_is_refused_in_words_that_are_safe_to_print(name):
    with pytest.raises(logd.Invalid, match="cannot be a topic's name") as refusal:
        check_name("topic", name)
    assert str(refusal.value).isprintable()
    assert len(str(refusal.value)) < 300


def test_a_groups_name_may_have_the_other_characters_that_need_no_quotes():
    assert check_name("group", "team/app:v1+a@b=c,d")
    with pytest.raises(logd.Invalid):
        check_name("group", "my app")


@pytest.mark.parametrize("text", ["", "...", "-c", "my script.py", "año\n", "n" * 300], ids=lambda text: text[:12])
def test_any_text_has_a_nearest_valid_name(text):
    assert check_name("client", as_name(text))


def test_a_slip_gets_a_suggestion_and_another_word_gets_none():
    known = ["reporting", "antifraud"]
    assert did_you_mean("reportng", known) == did_you_mean("REPORTING", known) == ' Did you mean "reporting"?'
    assert did_you_mean("billing", known) == ""
