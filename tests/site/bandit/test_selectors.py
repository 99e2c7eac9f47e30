"""Compares the selector validation with Chromium's."""

import random

import pytest
from playwright.sync_api import sync_playwright

from geoab_tasks.site.bandit.selectors import validate_selector
from tests.browsers import launch_browser

SIMPLE_SELECTORS = r"""
#headline; .a; .md\:flex; .w-1\/2; #\31 23; .é; .😀; .--x; .a\:\:before; .\!b; .before
[href]; [a=b]; [a="x y" i]; [a|=b]; [a^='/']; [*|href]; [a="::before"]; [a="!=|"]; [a=s]; [a="]"]
:dir(rtl); #1a; .1a; .; #; [a=1]; [a!=b]; [a=b s]; [a="b" s]; [svg|href]; [=b]; []
:first-child; :EMPTY; :hover; :checked; :focus-visible; :open; :popover-open; :defined
:root; :scope; :nth-child(2n+1); :nth-child( -n + 3 ); :nth-child(odd of .a); :nth-last-of-type(2)
:lang(en); :state(on); :-webkit-any-link; :has(> b); :has(+ b, c); :is(b, c d); :where(.b); :is()
:not(b c, d); :not(:has(img)); :nth-child(x); :nth-child(); :not(); :has(); :has(:has(b)); :foo
:eq(1); :first; :contains("x"); :-soup-contains("x"); :matches(b); :local-link; :--custom; {}; @a
"""
PARTS = [part for line in SIMPLE_SELECTORS.strip().splitlines() for part in line.split("; ")]
COMBINATORS = [" ", " > ", ">", " + ", "~", ", ", " /* :: */ ", " >> ", ",,", " || "]
OTHER_SELECTORS = ["#headline[", "a >", "> a", "a,", "//div[@id]", "<h1>", "svg|a", "*|a", "a)"]
IS_VALID_SCRIPT = """selectors => selectors.map(selector => {
  try { document.querySelector(selector); return true; } catch { return false; }
})"""


def is_accepted(selector):
    try:
        validate_selector(selector)
    except ValueError:
        return False
    return True


def test_validation_agrees_with_chromium():
    rng = random.Random(0)

    def generate_compound():
        return rng.choice(["", "a", "*", "my-tag"]) + "".join(rng.sample(PARTS, rng.randint(1, 2)))

    selectors = [*OTHER_SELECTORS, *(f"a{part}" for part in PARTS)]
    selectors += [
        generate_compound() + rng.choice(COMBINATORS) + generate_compound() for _ in range(2000)
    ]
    with sync_playwright() as playwright:
        expected = launch_browser(playwright).new_page().evaluate(IS_VALID_SCRIPT, selectors)
    assert 200 < sum(expected) < len(expected) - 200
    pairs = zip(selectors, expected, strict=True)
    assert [pair for pair in pairs if is_accepted(pair[0]) != pair[1]] == []


@pytest.mark.parametrize(
    "selector", ["a::after", "a:BEFORE", "a, p::first-line", "a[href", "a:not(.b", ":is(a, ##)"]
)
def test_pseudo_element_or_typo_that_chromium_tolerates_raises(selector):
    with pytest.raises(ValueError, match=r"pseudo-element|not a valid CSS selector"):
        validate_selector(selector)
