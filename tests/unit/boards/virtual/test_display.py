import pytest

from packager.base.errors import PackError
from packager.boards.virtual.clock import SECOND, VirtualClock
from packager.boards.virtual.display import taps
from packager.boards.virtual.display.console import Console, Span
from packager.boards.virtual.display.screen import Screen
from packager.boards.virtual.journal import Journal


@pytest.fixture
def clock():
    return VirtualClock(lambda: None)


@pytest.fixture
def screen(clock):
    return Screen(clock)


def add(screen, type_name, text="", parent=None):
    screen.create(type_name, parent and parent.handle, text, -1, -1, -1, -1, 0, 0, 0, 0)
    return [*screen][-1]


def test_fifteen_events_wait_and_a_poll_takes_eight(screen):
    button = add(screen, "Button")
    for _ in range(20):
        screen.tap(button)
    assert [len(screen.poll()) for _ in range(3)] == [8, 7, 0]


def test_a_widget_appears_at_a_poll_or_after_two_seconds(screen, clock):
    first = add(screen, "Label")
    clock.wait(SECOND)
    second = add(screen, "Label")
    assert not screen.has_appeared(first)
    clock.wait(2 * SECOND)
    assert screen.has_appeared(first) and not screen.has_appeared(second)
    screen.poll()
    assert screen.has_appeared(second)


def test_widgets_with_no_position_fill_rows_of_cells(screen):
    places = [(widget.x, widget.y) for widget in [add(screen, "Led") for _ in range(5)]]
    assert places == [(10, 10), (210, 10), (410, 10), (610, 10), (10, 70)]


def test_children_are_hidden_and_deleted_with_their_parent(screen):
    panel = add(screen, "Panel")
    button = add(screen, "Button", parent=panel)
    panel.set_hidden(True)
    screen.tap(button)
    assert not screen.poll()
    screen.delete(panel.handle)
    assert not screen.listing()


def test_a_chart_keeps_its_last_fifty_points_and_a_bar_its_range(screen):
    chart, bar = add(screen, "Chart"), add(screen, "Bar")
    for value in range(200):
        chart.set_value(value)
        bar.set_value(value)
    assert chart.as_json()["series"] == [{"color": "#00BFFF", "points": [*range(150, 200)]}]
    assert bar.value == 100


@pytest.mark.parametrize(
    "target", ["load", "Loa", "Title", "Hidden", "Off", "Twin", "Slider", "Slider=101", "Button#9"]
)
def test_a_tap_that_finds_no_one_widget_lists_the_screen(screen, target):
    for text in "Load", "Twin", "Twin":
        add(screen, "Button", text)
    add(screen, "Button", "Hidden").set_hidden(True)
    add(screen, "Button", "Off").set_disabled(True)
    add(screen, "Label", "Title"), add(screen, "Slider"), add(screen, "Dropdown", "A\nB")
    with pytest.raises(PackError, match=f'The tap on "{target}" at 2 s found') as refusal:
        taps.tap(screen, target, 2)
    listed = [" ".join(line.split()) for line in refusal.value.advice.splitlines()[1:-1]]
    assert listed == [
        *('Button#1 "Load"', 'Button#2 "Twin"', 'Button#3 "Twin"', 'Button#4 "Off" (disabled)'),
        *('Label "Title"', "Slider 0, of 0 to 100", 'Dropdown "A" (chosen), "B"'),
    ]
    assert not screen.poll()
    taps.tap(screen, "Button#3", 2)
    assert screen.poll() == [{"handle": 2, "type": "clicked", "value": 0}]


@pytest.mark.parametrize(
    ("printed", "spans"),
    [
        ("<h2>a<b>b</b>c</h2>", [("a", ("h2",)), ("b", ("h2", "b")), ("c", ("h2",))]),
        ("<span class=ok>a\nb", [("a", ("ok",)), ("\n", ()), ("b", ())]),
        ('<span style="color:#ff0000">a</span>', [("a", ("#ff0000",))]),
        ('<span class=odd>a</span><span style="color:red" onclick=x>b', [("a", ()), ("b", ())]),
        ("<- a -&gt; <img src=x> &amp;gt;", [("<- a -> <img src=x> &gt;", ())]),
    ],
)
def test_only_the_consoles_own_tags_are_markup(printed, spans):
    console = Console(10)
    console.print(printed, markup=True)
    assert [*console.printed] == [[Span(*span) for span in spans]]


def test_a_long_call_is_cut_inside_a_letter_and_loses_its_newline():
    console = Console(10)
    console.print("ก" * 50 + "\n", markup=True)
    console.print("next\n", markup=True)
    assert console.lines() == ["ก" * 42 + "\ufffdnext"]


def test_a_reader_of_a_journal_gets_each_kept_item_once():
    journal = Journal(3)
    journal.add(0)
    items, is_fresh, bookmark = journal.since(None)
    assert (items, is_fresh) == ([0], True)
    for item in range(1, 6):
        journal.add(item)
    items, is_fresh, bookmark = journal.since(bookmark)
    assert (items, is_fresh) == ([3, 4, 5], False)
    assert journal.since(bookmark)[:2] == ([], False)
    journal.clear()
    assert journal.since(bookmark)[:2] == ([], True)
