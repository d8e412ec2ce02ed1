# yaml-language-server: $schema=schema.json
#
# Claude 3 and later on Anthropic's own API. `checked` is the day the rates were compared with the sources named.
# A first version starts on the model's release day, as given by Anthropic's release notes and model pages or by
# metergraph-core 0.7.4. A retired model keeps its last price, so that old logs can be priced.
format: 1
provider: anthropic
currency: USD
hosts: [api.anthropic.com]
tier_names: {standard_only: standard}
region_names: {not_available: global}

rules:
  claude:
    source: genai-prices 0.4.2 and litellm 1.115.1
    note: Web fetch has no fee.
    times_input: {cache_write: 1.25, cache_write_1h: 2, image_input: 1}
    per_thousand: {web_search: 10}
    tiers:
      batch: {multiply: 0.5}
      priority: {unpriced: "a capacity contract, whose rates are not public; fast mode is the tier `fast`"}
  us-inference:
    regions: {us: {multiply: 1.1}}
  long-context:
    bands: [{above: 200_000, multiply: {inputs: 2, outputs: 1.5}}]
  fast:
    tiers: {fast: {multiply: 2}}
  fast-opus-4-8:
    until: 2026-11-30
    source: genai-prices 0.4.2
    tiers: {fast: {multiply: 2}}
  fast-opus-4-7:
    from: 2026-05-12
    until: 2026-07-24
    source: Anthropic's release notes, which give it the price of Opus 4.6's fast mode
    tiers: {fast: {multiply: 6}}
  fast-opus-4-6:
    from: 2026-04-07
    until: 2026-06-29
    source: OpenRouter's listing of 2026-04-07; the end is from Anthropic's release notes
    note: Fast mode began earlier, with a promotion and a band whose terms are unknown.
    tiers: {fast: {multiply: 6}}

every_model: [claude]

models:
  claude-fable-5-2:
    <<: &million {context_window: 1_000_000, max_output_tokens: 128_000, endpoints: [messages]}
    name: Claude Fable 5.2
    rules: [us-inference, fast]
    prices: &fable-5-2
      - <<: &both {checked: 2027-01-02, source: genai-prices 0.4.2 and litellm 1.115.1}
        from: 2026-11-09
        per_million: {input: 8, cache_read: 0.20, output: 40}

  claude-mythos-5-2:
    <<: *million
    name: Claude Mythos 5.2
    rules: [us-inference, fast]
    prices: *fable-5-2  # the same model under another name

  claude-fable-5-1:
    <<: *million
    name: Claude Fable 5.1
    rules: [us-inference]
    prices:
      - {<<: *both, from: 2026-09-01, per_million: {input: 10, cache_read: 0.25, output: 50}}

  claude-mythos-5-1:
    <<: *million
    name: Claude Mythos 5.1
    rules: [us-inference]
    prices:
      - <<: &litellm {checked: 2027-01-02, source: litellm 1.115.1 and metergraph-core 0.7.4}
        from: 2026-09-01
        per_million: {input: 10, cache_read: 0.25, output: 50}

  claude-fable-5:
    <<: *million
    name: Claude Fable 5
    rules: [us-inference]
    prices:
      - {<<: *both, from: 2026-06-09, per_million: {input: 10, cache_read: 1, output: 50}}

  claude-mythos-5:
    <<: *million
    name: Claude Mythos 5
    rules: [us-inference]
    prices:
      - {<<: *litellm, from: 2026-06-09, per_million: {input: 10, cache_read: 1, output: 50}}

  claude-opus-5-6:
    <<: *million
    name: Claude Opus 5.6
    rules: [us-inference, fast]
    prices:
      - <<: &genai-prices {checked: 2027-01-02, source: genai-prices 0.4.2}
        from: 2026-12-21
        note: Anthropic serves this model's fast mode on claude.googleapis.com only.
        per_million: {input: 4, cache_read: 0.20, output: 20}

  claude-opus-5-5:
    <<: *million
    name: Claude Opus 5.5
    rules: [us-inference, fast]
    prices:
      - {<<: *both, from: 2026-09-22, per_million: {input: 4, cache_read: 0.20, output: 20}}

  claude-opus-5:
    <<: *million
    name: Claude Opus 5
    rules: [us-inference, fast]
    prices:
      - {<<: *both, from: 2026-07-24, per_million: &opus {input: 5, cache_read: 0.50, output: 25}}

  claude-opus-4-8:
    <<: *million
    name: Claude Opus 4.8
    rules: [us-inference, fast-opus-4-8]
    prices:
      - {<<: *both, from: 2026-05-28, per_million: *opus}

  claude-opus-4-7:
    <<: *million
    name: Claude Opus 4.7
    aliases: [claude-opus-4-7-20260416]
    rules: [us-inference, fast-opus-4-7]
    prices:
      - {<<: *both, from: 2026-04-16, per_million: *opus}

  claude-opus-4-6:
    <<: *million
    name: Claude Opus 4.6
    aliases: [claude-opus-4-6-20260205]
    rules: [us-inference, fast-opus-4-6]
    prices:
      - {<<: *genai-prices, from: 2026-02-05, per_million: *opus, rules: [long-context]}
      - {<<: *both, from: 2026-03-13, per_million: *opus}

  claude-opus-4-5:
    <<: &claude-4 {context_window: 200_000, max_output_tokens: 64_000, endpoints: [messages]}
    name: Claude Opus 4.5
    aliases: [claude-opus-4-5-20251101]
    status: deprecated
    prices:
      - {<<: *both, from: 2025-11-24, per_million: *opus}

  claude-opus-4-1:
    <<: *claude-4
    name: Claude Opus 4.1
    aliases: [claude-opus-4-1-20250805]
    status: retired
    max_output_tokens: 32_000
    prices:
      - <<: &retired {checked: 2027-01-02, source: genai-prices 0.4.2 and metergraph-core 0.7.4}
        from: 2025-08-05
        per_million: {input: 15, cache_read: 1.50, output: 75}

  claude-opus-4-0:
    name: Claude Opus 4
    aliases: [claude-opus-4, claude-opus-4-20250514]
    status: retired
    context_window: 200_000
    endpoints: [messages]
    prices:
      - {<<: *retired, from: 2025-05-22, per_million: {input: 15, cache_read: 1.50, output: 75}}

  claude-sonnet-5-6:
    <<: *million
    name: Claude Sonnet 5.6
    rules: [us-inference]
    prices:
      - {<<: *genai-prices, from: 2026-12-21, per_million: {input: 2, cache_read: 0.10, output: 10}}

  claude-sonnet-5-5:
    <<: *million
    name: Claude Sonnet 5.5
    rules: [us-inference]
    prices:
      - from: 2026-09-28
        checked: 2027-01-02
        source: metergraph-core 0.7.4 and Anthropic's release note of 2026-10-07
        per_million: {input: 2, cache_read: 0.20, output: 10}
      - {<<: *both, from: 2026-10-07, per_million: {input: 2, cache_read: 0.10, output: 10}}

  claude-sonnet-5:
    <<: *million
    name: Claude Sonnet 5
    rules: [us-inference]
    prices:
      - {<<: *both, from: 2026-06-30, per_million: {input: 2, cache_read: 0.20, output: 10}}

  claude-sonnet-4-6:
    <<: *million
    name: Claude Sonnet 4.6
    rules: [us-inference]
    prices:
      - <<: *genai-prices
        from: 2026-02-17
        rules: [long-context]
        per_million: &sonnet-4 {input: 3, cache_read: 0.30, output: 15}
      - {<<: *both, from: 2026-03-13, per_million: *sonnet-4}

  claude-sonnet-4-5:
    <<: *claude-4
    name: Claude Sonnet 4.5
    aliases: [claude-sonnet-4-5-20250929]
    status: retired
    rules: [long-context]
    prices:
      - <<: *both
        from: 2025-09-29
        note: The band, from genai-prices alone, is that of the 1M-context beta, which ended on 2026-04-30.
        per_million: *sonnet-4

  claude-sonnet-4-0:
    <<: *claude-4
    name: Claude Sonnet 4
    aliases: [claude-sonnet-4, claude-sonnet-4-20250514]
    status: retired
    rules: [long-context]
    prices:
      - <<: *retired
        from: 2025-05-22
        note: The band, from models.dev alone, is that of the 1M-context beta.
        per_million: *sonnet-4

  claude-haiku-5-5:
    <<: *million
    name: Claude Haiku 5.5
    rules: [us-inference]
    prices:
      - <<: *both
        from: 2026-10-07
        per_million: {input: 0.10, cache_read: 0.01, output: 0.50}
        bands: [{above: 100_000, multiply: {tokens: 5}}]

  claude-haiku-4-5:
    <<: *claude-4
    name: Claude Haiku 4.5
    aliases: [claude-haiku-4-5-20251001]
    prices:
      - {<<: *both, from: 2025-10-15, per_million: {input: 1, cache_read: 0.10, output: 5}}

  # ---- Claude 3. These start on the date in the snapshot's id. They are retired, so `-latest` can no longer move.
  claude-3-7-sonnet:
    <<: &claude-3 {status: retired, context_window: 200_000, endpoints: [messages]}
    name: Claude Sonnet 3.7
    aliases: [claude-3-7-sonnet-20250219, claude-3-7-sonnet-latest]
    prices:
      - <<: &genai-jan-4 {checked: 2027-01-04, source: genai-prices 0.4.2}
        from: 2025-02-19
        per_million: *sonnet-4

  claude-3-5-sonnet:
    <<: *claude-3
    name: Claude Sonnet 3.5
    aliases: [claude-3-5-sonnet-20240620, claude-3-5-sonnet-20241022, claude-3-5-sonnet-latest]
    prices:
      - {<<: *genai-jan-4, from: 2024-06-20, per_million: *sonnet-4}

  claude-3-5-haiku:
    <<: *claude-3
    name: Claude Haiku 3.5
    aliases: [claude-3-5-haiku-20241022, claude-3-5-haiku-latest]
    prices:
      - <<: &retired-jan-4 {<<: *retired, checked: 2027-01-04}
        from: 2024-12-05
        note: The cut to this price was reported on that day (simonwillison.net). The earlier one is left out.
        per_million: {input: 0.80, cache_read: 0.08, output: 4}

  claude-3-opus:
    <<: *claude-3
    name: Claude Opus 3
    aliases: [claude-3-opus-20240229, claude-3-opus-latest]
    prices:
      - {<<: *genai-jan-4, from: 2024-02-29, per_million: {input: 15, cache_read: 1.50, output: 75}}

  claude-3-sonnet:
    <<: *claude-3
    name: Claude Sonnet 3
    aliases: [claude-3-sonnet-20240229]
    prices:
      - {<<: *genai-jan-4, from: 2024-02-29, per_million: *sonnet-4}

  claude-3-haiku:
    <<: *claude-3
    name: Claude Haiku 3
    aliases: [claude-3-haiku-20240307]
    prices:
      - {<<: *retired-jan-4, from: 2024-03-07, per_million: {input: 0.25, cache_read: 0.03, cache_write: 0.30, output: 1.25}}
