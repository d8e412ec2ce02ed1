# A table in format 1, with every key that the first release reads. Its figures are made up.
format: 1
provider: Acme
currency: eur
note: Made up.
hosts: api.acme.test
needs_provider: false
tier_names: {priority: fast}
region_names: {europe: eu}
rules:
  cache: {times_input: {cache_read: 0.1, cache_write: 1.25}, checked: 2026-06-01, source: made up}
  nights:
    from: 2026-09-01
    until: 2027-09-01
    schedule:
      timezone: Europe/Berlin
      applies_to: tokens
      windows: [{days: mon-fri, from: "22:00", to: "06:00", percent_off: 40%}]
      holidays: [{date: 2026-12-25, percent_off: 60, name: Christmas}]
      dated: [{from: 2026-11-01T00:00:00Z, until: 2026-11-02T00:00:00Z, percent_off: 90}]
  waiting: {completion_windows: {2h: {multiply: 0.5}}}
every_model: cache
models:
  acme-large:
    name: Acme Large
    aliases: [acme-large-2026-06-01]
    status: deprecated
    context_window: 1_000_000
    max_output_tokens: 8_000
    endpoints: [responses]
    tokenizer: o200k_base
    note: Made up.
    rules: [nights]
    prices:
      - {from: 2026-01-01, until: 2026-05-01, checked: 2026-01-01, source: made up, per_million: {input: 3}}
      - from: 2026-06-01
        checked: 2026-12-31
        guaranteed_until: 2027-03-01
        source: made up
        rules: waiting
        assumes: The fee is a guess.
        per_million: {input: 2, output: 8}
        per_thousand: {web_search: 10}
        per_unit: {audio_second: 0.001}
        bands: [{above: 2_000_000, multiply: {inputs: 2}, per_million: {output: 12}}]
        regions: {eu: {multiply: 1.1}}
        tiers:
          fast: {multiply: 2, not_in: [eu], long_context: false}
          flex: {per_million: {input: 1}, bands: [{above: 2_000_000, per_million: {input: 1.5}}], assumes: Slow.}
          scale: {prepaid: true}
          reserved: {unpriced: it is sold by contract}
