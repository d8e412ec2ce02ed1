from billing.render.display import html_notes, text_table


def test_a_text_table_aligns_wide_characters_and_holds_no_control_character():
    table = text_table(["Team", "Cost"], [["검색팀", "$1.00"], ["a\x1b[2J", "$10.00"]])
    assert table.splitlines() == ["Team      Cost", "검색팀   $1.00", "a [2J   $10.00"]


def test_notes_keep_markup_as_text_and_show_names_as_code():
    assert html_notes(["set `<n>`"]) == "<ul><li>set <code>&lt;n&gt;</code></li></ul>"
