from scripts.update_operators import PAGE, current_page


def test_the_page_is_current():
    assert PAGE.read_text("utf-8") == current_page(), "Run: python -m scripts.update_operators"
