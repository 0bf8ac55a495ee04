"""The HTML replay, in a browser."""

import numpy as np
import pytest

import protocols
import streamlb as sl


class Labelled(protocols.SignVote):
    label: str = ""

    def estimate(self, board, turn):
        return self.label


def votes(m, **given):
    return Labelled(machines=m, **given).run(np.random.default_rng(0).standard_normal((m, 2)))


def visit(page, tmp_path, html):
    (tmp_path / "page.html").write_text(html, "utf-8")
    page.goto((tmp_path / "page.html").as_uri())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")
def test_stepping_through_a_relay(page, tmp_path):
    relay = protocols.StateRelay(algorithm=sl.PartialTrace(passes=2), machines=3, engine="python")
    stream = sl.TensorPCA(d=3, k=4).stream(12)
    result, other = relay.run(stream), relay.algorithm.run(stream[:-1], engine="python")
    assert "bit for bit" not in result.replay().html + result.replay(against=other).html
    assert "DIFFERS" in result.replay(against=other).html
    result.replay(against=relay.algorithm.run(stream, engine="python")).save(tmp_path / "replay.html")
    page.goto((tmp_path / "replay.html").as_uri())
    left = [result.parameters.b] * 3
    for index, message in enumerate(result.turns):
        left[message.machine] -= len(message.bits)
        status = f"Turn {index} of 0–5: machine {message.machine} writes {len(message.bits)} bits"
        assert page.inner_text(".slb-status") == status
        assert page.inner_text(".slb-board .slb-now") == message.bits.to01()
        assert page.locator(".slb-left").all_inner_texts() == list(map(str, left))
        shown = [list(map(float, text.split())) for text in page.locator(".slb-values").all_inner_texts()]
        np.testing.assert_allclose(shown, [message.fields.iterate, message.fields.partial_sum], rtol=1e-3)
        assert ("bit for bit" in page.inner_text(".slb-ending")) == (index == 5)
        page.click("text=Next") if index == 3 else page.keyboard.press("ArrowRight" if index % 2 else "PageDown")
    page.click("button:text('Back')")
    assert page.inner_text(".slb-status").startswith("Turn 4 ")
    page.click("button:text('Play')")
    page.wait_for_selector(".slb-status:has-text('Turn 5 ')")
    assert page.inner_text("[data-go=play]") == "Play"


def test_replays_in_one_notebook_are_independent(page, tmp_path):
    first, second = votes(3).replay()._repr_html_(), votes(5).replay()._repr_html_()
    visit(page, tmp_path, f"<meta charset=utf-8>{first}{second}{first}")
    page.locator("[data-go=next]").nth(0).click()
    page.locator("[data-go=last]").nth(1).click()
    assert [text[:13] for text in page.locator(".slb-status").all_inner_texts()] == [
        "Turn 1 of 0–2",
        "Turn 4 of 0–4",
        "Turn 0 of 0–2",
    ]


def test_a_large_run_gives_a_small_page_that_fits_a_phone(page, tmp_path):
    result = votes(3000)
    assert len(result.replay().html) < 500_000
    page.set_viewport_size({"width": 340, "height": 700})
    visit(page, tmp_path, result.replay().html)
    assert "holds 1,000 of the 3,000 turns" in page.inner_text(".slb-note")
    page.click("[data-go=last]")
    assert "machine 2999 writes" in page.inner_text(".slb-status")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    visit(page, tmp_path, result.replay(slice(1500, 1510)).html)
    assert page.inner_text(".slb-jump") == "1,500 turns are left out before this one."
    assert page.inner_text(".slb-board .slb-now") == result.turns[1500].bits.to01()
    with pytest.raises(sl.InputError, match="turns 0 to 2999"):
        result.replay(slice(4000, 5000))


@pytest.mark.slow
@pytest.mark.parametrize("count", [2, 30])
def test_what_changes_is_in_view_on_a_projector(count, page, tmp_path):
    class Wide(protocols.Protocol):
        label: str

        def estimate(self, board, turn):
            return self.label

        def layout(self, shape, n):
            return {f"field{j}": sl.Fixed(40, 12, 8.0) for j in range(count)}

        def write(self, shard, board, turn):
            return {f"field{j}": shard[0] * (j == count - 1) for j in range(count)}

    result = Wide(machines=10, label="long " * 200).run(np.random.default_rng(0).standard_normal((10, 40)))
    page.set_viewport_size({"width": 1280, "height": 720})
    visit(page, tmp_path, result.replay().html)
    for _ in range(9):
        page.keyboard.press("PageDown")
        assert page.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]") == [
            1280,
            720,
        ]
        assert page.locator(".slb-changed .slb-label").all_inner_texts() == [f"field{count - 1} (first 32 of 40)"]
        parts = ".slb-panels", ".slb-changed", ".slb-machine >> nth=-1"
        panels, *shown = (page.locator(part).bounding_box() for part in parts)
        assert all(box["y"] + box["height"] <= panels["y"] + panels["height"] for box in shown)


def test_users_text_stays_text(page, tmp_path):
    label = '</script><img src=x onerror="alert(1)"> {{ 7 * 7 }} &amp;'
    visit(page, tmp_path, votes(2, label=label).replay().html)
    assert label in page.inner_text(".slb-title")
    assert label in page.inner_text(".slb-estimate")
    assert page.locator("img").count() == 0
