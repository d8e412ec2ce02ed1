"""A `Report`, and every way of showing one: text, HTML, charts, workbooks, CSV and FOCUS."""
