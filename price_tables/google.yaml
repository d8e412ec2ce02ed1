# yaml-language-server: $schema=schema.json
#
# Gemini 1.5 and later on the paid tier of the Gemini API, not on Vertex AI. `checked` is the day the rates were
# compared with the sources named. A first version starts on the release day in Google's release notes.
# A retired model keeps its last price, so that old logs can be priced.
#
# Absent: cache storage, which is billed by the hour, and the free allowance of searches, which belongs to an account.
# Models with no known first day are left to the imported tables.
format: 1
provider: google
currency: USD
hosts: [generativelanguage.googleapis.com]
tier_names: {priority: fast, unspecified: standard, on_demand: standard, on_demand_priority: fast, on_demand_flex: flex}

rules:
  # A version that has its own rate for one of these keeps it.
  any-input:
    times_input: {audio_input: 1, image_input: 1, video_input: 1}
  long-context:
    bands: [{above: 200_000, multiply: {inputs: 2, outputs: 1.5}}]
  long-context-1.5:
    bands: [{above: 128_000, multiply: 2}]

  search-by-prompt:
    note: Gemini 2 bills a grounded prompt once, however many queries it makes.
    per_thousand: {web_search: 35, further_search: 0}
  search-by-query:
    from: 2026-01-05
    per_thousand: {web_search: 14, further_search: 14}

  tiers:
    tiers: {fast: &priority {multiply: 1.8}, flex: &half {multiply: 0.5}, batch: *half}
  tiers-full-cache:
    note: Batch and flex leave cache reads at the standard rate.
    tiers:
      fast: *priority
      flex: &half-but-cache {multiply: {tokens: 0.5, cache_read: 1, audio_cache_read: 1, image_cache_read: 1}}
      batch: *half-but-cache
  tiers-3.5-flash-lite:
    note: The cache rates are rounded. For batch, litellm has 0.015 and genai-prices, citing the price page, 0.02.
    tiers:
      fast: {multiply: 1.8, per_million: {cache_read: 0.05, audio_cache_read: 0.05, image_cache_read: 0.05}}
      flex: &half-rounded {multiply: 0.5, per_million: {cache_read: 0.02, audio_cache_read: 0.02, image_cache_read: 0.02}}
      batch: *half-rounded
  batch:
    tiers: {batch: *half}

models:
  # ---- Gemini 4
  gemini-4-carbon:
    <<: &gemini-4 {context_window: 1_048_576, rules: [any-input, search-by-query, tiers]}
    name: Gemini 4 Carbon
    prices:
      - &gemini-4-offer
        <<: &genai-prices {checked: 2027-01-02, source: genai-prices 0.4.2}
        from: 2026-11-10
        per_million: {input: 2, output: 10, cache_read: 0.10, audio_cache_read: 0.10, image_cache_read: 0.10}
      - &gemini-4-full
        <<: &both {checked: 2027-01-02, source: genai-prices 0.4.2 and litellm 1.115.1}
        from: 2026-12-01
        per_million: {input: 4, output: 20, cache_read: 0.20, audio_cache_read: 0.20, image_cache_read: 0.20}

  gemini-4-argon:
    <<: *gemini-4
    name: Gemini 4 Argon
    status: deprecated
    prices: [{<<: *gemini-4-offer, from: 2026-10-13}, *gemini-4-full]

  gemini-4-neon:
    <<: *gemini-4
    name: Gemini 4 Neon
    prices:
      - <<: *both
        from: 2026-11-18
        per_million: {input: 3, output: 15, cache_read: 0.15, audio_cache_read: 0.15, image_cache_read: 0.15}

  gemini-4-hydrogen:
    <<: *gemini-4
    name: Gemini 4 Hydrogen
    prices:
      - <<: *both
        from: 2026-11-12
        per_million: {input: 1.50, output: 7.50, cache_read: 0.075, audio_cache_read: 0.075, image_cache_read: 0.075}

  gemini-helium:
    <<: *gemini-4
    name: Gemini Helium
    prices:
      - <<: &genai-jan-4 {checked: 2027-01-04, source: genai-prices 0.4.2}
        from: 2026-12-18
        per_million: {input: 1.50, output: 7.50, cache_read: 0.075, audio_cache_read: 0.075, image_cache_read: 0.075}

  # ---- Gemini 3
  gemini-3.8-flash:
    <<: &gemini-3 {<<: *gemini-4, max_output_tokens: 65_536}
    name: Gemini 3.8 Flash
    prices:
      - &flash-offer
        <<: *both
        from: 2026-09-02
        per_million: {input: 0.75, output: 3.75, cache_read: 0.075, audio_cache_read: 0.075, image_cache_read: 0.075}
      - &flash-full
        from: 2027-01-01
        checked: 2027-01-02
        source: genai-prices 0.4.2 and metergraph-core 0.7.4
        assumes: The introductory price is taken to have ended on 2026-12-31, as announced. litellm still lists it.
        per_million: &flash {input: 1.50, output: 7.50, cache_read: 0.15, audio_cache_read: 0.15, image_cache_read: 0.15}

  gemini-3.7-flash:
    <<: *gemini-3
    name: Gemini 3.7 Flash
    status: deprecated
    prices: [{<<: *flash-offer, from: 2026-08-13}, *flash-full]

  gemini-3.6-flash:
    <<: *gemini-3
    name: Gemini 3.6 Flash
    prices:
      - {from: 2026-07-21, checked: 2027-01-02, source: metergraph-core 0.7.4, per_million: *flash}
      - {<<: *flash-offer, from: 2026-08-20, note: The day of this cut is from metergraph-core alone.}
      - *flash-full

  gemini-3.5-flash:
    <<: *gemini-3
    name: Gemini 3.5 Flash
    status: deprecated
    prices:
      - &flash-3-5
        <<: *both
        from: 2026-05-19
        per_million: {input: 1.50, output: 9, cache_read: 0.15, audio_cache_read: 0.15, image_cache_read: 0.15}
        tiers: {flex: {multiply: 0.5, per_million: {cache_read: 0.08, audio_cache_read: 0.08, image_cache_read: 0.08}}}
      - <<: *flash-3-5
        from: 2026-10-08
        assumes: >-
          Google now routes this name to gemini-3.6-flash, and metergraph-core bills it at that model's lower rates.
          The rates here are those that genai-prices and litellm still agree on.

  gemini-3.5-flash-lite:
    <<: *gemini-3
    name: Gemini 3.5 Flash-Lite
    rules: [any-input, search-by-query]
    prices:
      - &flash-lite
        <<: *both
        from: 2026-07-21
        rules: [tiers-3.5-flash-lite]
        per_million: {input: 0.30, output: 2.50, cache_read: 0.03, audio_cache_read: 0.03, image_cache_read: 0.03}

  gemini-3.1-pro-preview:
    <<: *gemini-3
    name: Gemini 3.1 Pro Preview
    aliases: [gemini-3.1-pro-preview-customtools]
    rules: [any-input, long-context, search-by-query, tiers-full-cache]
    prices:
      - <<: *both
        from: 2026-02-19
        per_million: &pro-3 {input: 2, output: 12, cache_read: 0.20, audio_cache_read: 0.20, image_cache_read: 0.20}

  gemini-3.1-flash-lite:
    <<: *gemini-3
    name: Gemini 3.1 Flash-Lite
    aliases: [gemini-3.1-flash-lite-preview]
    status: deprecated
    prices:
      - <<: *both
        from: 2026-03-03
        per_million:
          {input: 0.25, output: 1.50, audio_input: 0.50, cache_read: 0.025, audio_cache_read: 0.05, image_cache_read: 0.025}

  gemini-3-pro-preview:
    name: Gemini 3 Pro Preview
    status: retired
    rules: [any-input, long-context, search-by-query]
    prices: [{<<: *genai-prices, from: 2025-11-18, per_million: *pro-3}]

  gemini-3-flash-preview:
    <<: *gemini-3
    name: Gemini 3 Flash Preview
    rules: [any-input, search-by-query, tiers-full-cache]
    prices:
      - <<: *both
        from: 2025-12-17
        per_million:
          {input: 0.50, output: 3, audio_input: 1, cache_read: 0.05, audio_cache_read: 0.10, image_cache_read: 0.05}

  # ---- Names that move. Each is a model of its own, so a move is a new version and earlier costs stay as they were.
  gemini-pro-latest:
    <<: *gemini-3
    rules: [any-input, long-context, search-by-query, tiers-full-cache]
    prices:
      - <<: &both-jan-4 {checked: 2027-01-04, source: genai-prices 0.4.2 and litellm 1.115.1}
        from: 2026-01-21
        assumes: This name moves. It is taken for Gemini 3 Pro or 3.1 Pro, which cost the same.
        per_million: *pro-3

  gemini-flash-latest:
    <<: *gemini-3
    prices:
      - <<: [*both-jan-4, *flash-offer]
        assumes: This name moves. It is taken for gemini-3.8-flash from the day that model came out.
      - <<: [*genai-jan-4, *flash-full]
        assumes: >-
          This name moves. It is taken for gemini-3.8-flash, whose introductory price ended on 2026-12-31, though
          litellm still lists it.

  gemini-flash-lite-latest:
    <<: *gemini-3
    rules: [any-input, search-by-query]
    prices:
      - <<: [*both-jan-4, *flash-lite]
        assumes: This name moves. It is taken for gemini-3.5-flash-lite from the day that model came out.

  # ---- Gemini 2. Cache reads on 2.5 fell from 25% to 10% of input on a day in 2025 that no source gives, so they
  # have no rate before 2026. Since 2026-12-01 other models answer for 2.5 Pro and 2.5 Flash, at their own rates.
  gemini-2.5-pro:
    <<: &gemini-2 {<<: *gemini-3, rules: [any-input, search-by-prompt]}
    name: Gemini 2.5 Pro
    status: deprecated
    prices:
      - {<<: *both, from: 2025-06-17, rules: [long-context, batch], per_million: {input: 1.25, output: 10}}
      - <<: *both
        from: 2026-01-01
        rules: [long-context, tiers-full-cache]
        per_million: {input: 1.25, output: 10, cache_read: 0.125, audio_cache_read: 0.125, image_cache_read: 0.125}
      - <<: *flash-offer
        from: 2026-12-01
        source: &rerouted genai-prices 0.4.2 and Google's deprecations page
        rules: [tiers]
      - {<<: *flash-full, rules: [tiers]}

  gemini-2.5-flash:
    <<: *gemini-2
    name: Gemini 2.5 Flash
    aliases: [gemini-2.5-flash-preview-09-2025]
    status: deprecated
    prices:
      - {<<: *both, from: 2025-06-17, rules: [batch], per_million: &flash-2-5 {input: 0.30, output: 2.50, audio_input: 1}}
      - <<: *both
        from: 2026-01-01
        rules: [tiers-full-cache]
        per_million: {<<: *flash-2-5, cache_read: 0.03, audio_cache_read: 0.10, image_cache_read: 0.03}
      - {<<: *flash-lite, from: 2026-12-01, source: *rerouted}

  gemini-2.5-flash-lite:
    <<: *gemini-2
    name: Gemini 2.5 Flash-Lite
    aliases: [gemini-2.5-flash-lite-preview-09-2025]
    prices:
      - {<<: *both, from: 2025-07-22, rules: [batch], per_million: &lite-2-5 {input: 0.10, output: 0.40, audio_input: 0.30}}
      - <<: *both
        from: 2026-01-01
        rules: [tiers-full-cache]
        per_million: {<<: *lite-2-5, cache_read: 0.01, audio_cache_read: 0.03, image_cache_read: 0.01}

  gemini-2.0-flash:
    name: Gemini 2.0 Flash
    aliases: [gemini-2.0-flash-001]
    status: retired
    rules: [any-input, search-by-prompt]
    prices:
      - <<: *genai-prices
        from: 2025-02-05
        per_million:
          {input: 0.10, output: 0.40, audio_input: 0.70, cache_read: 0.025, audio_cache_read: 0.175, image_cache_read: 0.025}

  gemini-2.0-flash-lite:
    name: Gemini 2.0 Flash-Lite
    aliases: [gemini-2.0-flash-lite-001]
    status: retired
    rules: [any-input]
    prices: [{<<: *genai-prices, from: 2025-02-25, per_million: {input: 0.075, output: 0.30}}]

  # ---- Gemini 1.5. The earlier prices of Pro and Flash are left out.
  gemini-1.5-pro:
    <<: &gemini-1-5 {status: retired, rules: [any-input, long-context-1.5]}
    name: Gemini 1.5 Pro
    aliases: [gemini-1.5-pro-001, gemini-1.5-pro-002, gemini-1.5-pro-latest]
    prices:
      - <<: *genai-jan-4
        from: 2024-10-01
        note: Google announced a cut for this day. genai-prices has the rate for cache reads under gemini-pro-1.5.
        per_million: {input: 1.25, cache_read: 0.3125, output: 5}

  gemini-1.5-flash:
    <<: *gemini-1-5
    name: Gemini 1.5 Flash
    aliases: [gemini-1.5-flash-001, gemini-1.5-flash-002, gemini-1.5-flash-latest]
    prices: [{<<: *genai-jan-4, from: 2024-09-24, per_million: {input: 0.075, cache_read: 0.01875, output: 0.30}}]

  gemini-1.5-flash-8b:
    <<: *gemini-1-5
    name: Gemini 1.5 Flash-8B
    aliases: [gemini-1.5-flash-8b-001, gemini-1.5-flash-8b-latest]
    prices:
      - <<: *genai-jan-4
        from: 2024-10-03
        note: genai-prices has these rates under gemini-flash-1.5-8b.
        per_million: {input: 0.0375, cache_read: 0.01, output: 0.15}

  # ---- Robotics and decisions
  gemini-robotics-er-2-preview:
    rules: [any-input, search-by-query, batch]
    prices:
      - {<<: *both-jan-4, from: 2026-07-30, per_million: {input: 1, cache_read: 0.10, output: 5}}
      - &robotics-full
        <<: *genai-jan-4
        from: 2027-01-01
        assumes: The price is taken to have doubled on 2027-01-01, as announced. litellm still lists the old one.
        per_million: {input: 2, cache_read: 0.20, output: 10}

  gemini-robotics-er-2-streaming-preview:
    rules: [any-input, search-by-query]
    prices:
      - {<<: *both-jan-4, from: 2026-07-30, per_million: {input: 1, output: 5}}
      - {<<: *robotics-full, per_million: {input: 2, output: 10}}

  gemini-decision-1:
    <<: &decision {context_window: 262_144, rules: [any-input]}
    prices: [{<<: *both-jan-4, from: 2026-11-11, per_million: {input: 0.10}}]
  gemini-decision-2: {<<: *decision, prices: [{<<: *genai-jan-4, from: 2026-12-15, per_million: {input: 0.10}}]}

  # ---- Image and video output
  gemini-3-pro-image:
    aliases: [gemini-3-pro-image-preview]
    rules: &image [any-input, search-by-query, batch]
    prices: [{<<: *both, from: 2025-11-20, per_million: {input: 2, output: 12, image_output: 120}}]

  gemini-3.1-flash-image:
    aliases: [gemini-3.1-flash-image-preview]
    rules: *image
    prices: [{<<: *both, from: 2026-02-26, per_million: {input: 0.50, output: 3, image_output: 60}}]

  gemini-nano-banana-2.1:
    rules: *image
    prices: [{<<: *both-jan-4, from: 2026-10-06, per_million: {input: 1.50, output: 7.50, image_output: 30}}]

  gemini-3.1-flash-lite-image:
    rules: [any-input, batch]
    prices: [{<<: *both, from: 2026-06-30, per_million: {input: 0.25, output: 1.50, image_output: 30}}]

  gemini-2.5-flash-image:
    status: deprecated
    rules: [tiers]
    prices:
      - {<<: *both, from: 2025-10-02, per_million: {input: 0.30, image_input: 0.30, output: 2.50, image_output: 30}}

  gemini-omni-1.2-flash:
    rules: [any-input]
    prices: [{<<: *both, from: 2026-11-05, per_million: {input: 1.50, output: 9, video_output: 12}}]

  gemini-omni-1.1-flash:
    status: deprecated
    rules: [any-input]
    prices:
      - &omni
        <<: *genai-jan-4
        from: 2026-08-27
        note: litellm has 12 for video output, which is the rate of the next model.
        per_million: {input: 1.50, output: 9, video_output: 17.50}
      - from: 2026-12-03
        checked: 2027-01-04
        source: litellm 1.115.1 and Google's release notes
        note: gemini-omni-1.2-flash now answers to this name, at its own rates. genai-prices still has 17.50 for video.
        per_million: {input: 1.50, output: 9, video_output: 12}

  gemini-omni-flash-preview: {status: retired, rules: [any-input], prices: [{<<: *omni, from: 2026-06-30}]}

  # litellm's rate of no stated size is taken for 720p, and for 1080p too where that has none of its own.
  veo-3.1-generate-preview:
    status: retired
    prices:
      - <<: &litellm-jan-4 {checked: 2027-01-04, source: litellm 1.115.1}
        from: 2025-10-15
        per_unit: {video_720p_second: 0.40, video_1080p_second: 0.40, video_4k_second: 0.60}

  veo-3.1-fast-generate-preview:
    status: retired
    prices:
      - <<: *litellm-jan-4
        from: 2026-04-07
        note: Google announced a cut for this day. The earlier price is left out.
        per_unit: {video_720p_second: 0.10, video_1080p_second: 0.12, video_4k_second: 0.30}

  veo-3.1-lite-generate-preview:
    status: retired
    prices: [{<<: *litellm-jan-4, from: 2026-03-31, per_unit: {video_720p_second: 0.05, video_1080p_second: 0.08}}]

  # ---- Live and speech
  gemini-3.8-live:
    aliases: [gemini-3.8-live-extended-thinking]
    rules: [search-by-query]
    prices:
      - <<: *genai-prices
        from: 2026-09-15
        per_million: &live {input: 0.75, output: 4.50, audio_input: 3, audio_output: 12, image_input: 1, video_input: 1}

  gemini-3.1-flash-live-preview:
    rules: [search-by-query]
    prices: [{<<: *genai-prices, from: 2026-03-11, per_million: *live}]

  gemini-3.8-flash-tts:
    rules: [tiers]
    prices:
      - {<<: *genai-prices, from: 2026-09-22, per_million: {input: 0.50, output: 9, audio_output: 9}}
      - {<<: *genai-prices, from: 2027-01-01, per_million: {input: 1, output: 18, audio_output: 18}}

  gemini-3.8-flash-lite-tts:
    rules: [tiers]
    prices:
      - {<<: *genai-prices, from: 2026-09-22, per_million: {input: 0.50, output: 6, audio_output: 6}}
      - {<<: *genai-prices, from: 2027-01-01, per_million: {input: 1, output: 12, audio_output: 12}}

  gemini-3.1-flash-tts-preview:
    <<: &old-speech {status: retired, rules: [batch]}
    prices: [{<<: *both-jan-4, from: 2026-04-15, per_million: &speech {input: 1, output: 20, audio_output: 20}}]
  gemini-2.5-pro-preview-tts: {<<: *old-speech, prices: [{<<: *both-jan-4, from: 2025-05-20, per_million: *speech}]}
  gemini-2.5-flash-preview-tts:
    <<: *old-speech
    prices: [{<<: *both-jan-4, from: 2025-05-20, per_million: {input: 0.50, output: 10, audio_output: 10}}]

  gemini-2.5-flash-native-audio-preview-12-2025:
    status: deprecated
    prices:
      - <<: *both-jan-4
        from: 2025-12-12
        per_million: {input: 0.50, output: 2, audio_input: 3, audio_output: 12, video_input: 3}

  gemini-3.5-transcribe:
    prices: [{<<: *both-jan-4, from: 2026-08-26, per_million: {input: 2, audio_input: 2, output: 12}}]
  gemini-3.5-transcribe-live:
    prices: [{<<: *both-jan-4, from: 2026-08-26, per_million: {input: 3.50, audio_input: 3.50, output: 21}}]

  # ---- Embeddings
  gemini-embedding-2:
    aliases: [gemini-embedding-2-preview]
    context_window: 8_192
    endpoints: [embeddings]
    rules: [batch]
    prices:
      - {<<: *both, from: 2026-03-10, per_million: {input: 0.20, audio_input: 6.50, image_input: 0.45, video_input: 12}}

  gemini-embedding-001:
    context_window: 2_048
    endpoints: [embeddings]
    rules: [batch]
    prices: [{<<: *both, from: 2025-07-14, per_million: {input: 0.15}}]
