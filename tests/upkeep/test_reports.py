import csv

import billing


def test_each_result_is_shown_and_saved_through_its_report(tmp_path):
    log, feed, source = tmp_path / "usage.csv", tmp_path / "feed.json", tmp_path / "source.json"
    log.write_text("timestamp,model,input_tokens,output_tokens\n2026-11-09,gpt-5.6-sol,100000,0\n")
    feed.write_text('{"entries": {"a": {"modelOwner": "acme", "modelName": "m", "inputCostPerToken": 1e-6}}}')
    source.write_text(
        '{"m": {"litellm_provider": "acme", "input_cost_per_token": 1e-6}, "n": {"litellm_provider": "acme"}}'
    )
    old, new = (billing.Catalog.load().as_of(day) for day in ("2026-08-20", "2026-08-21"))
    results = [
        (billing.list_prices("gpt-5.6-sol", at="2026-10-15"), "gpt-5.6-sol"),
        (billing.check_prices(at="2026-11-25", max_age=90), "guaranteed until 2026-11-21"),
        (billing.diff_prices(old_at="2026-08-20", new_at="2026-08-21"), "input per 1M"),
        (old.cost_of_change(new, log), "$0.40"),
        (billing.sync_prices(tmp_path / "tables", prices=feed, dry_run=True), "acme/m"),
        (billing.import_prices("litellm", tmp_path / "tables", source), "the source gives no price"),
    ]
    for result, cell in results:
        assert cell in result._repr_html_()
        result.export(tmp_path / "result.csv")
        assert cell in list(csv.reader((tmp_path / "result.csv").read_text("utf-8-sig").splitlines()))[1]


def test_a_feed_id_that_is_only_spelled_like_a_known_model_is_a_new_model(tmp_path):
    feed = tmp_path / "feed.json"
    entry = '{"modelOwner": "Z-AI", "modelName": "GLM-5.3-Flash-UltraFast", "inputCostPerToken": 1e-6}'
    feed.write_text(f'{{"generatedAt": "2026-01-01T00:00:00Z", "entries": {{"a": {entry}}}}}')
    (change,) = billing.sync_prices(tmp_path, prices=feed, dry_run=True).changes
    assert (change.model, change.old, change.new) == ("Z-AI/GLM-5.3-Flash-UltraFast", None, "input 1")
