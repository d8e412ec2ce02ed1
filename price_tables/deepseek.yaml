# yaml-language-server: $schema=schema.json
#
# DeepSeek's own API. `checked` is the day the rates were compared with the sources named. The rates are those of
# peak hours, and the schedule takes half off the rest. The times of day at which prices changed are from
# genai-prices' notes, metergraph-core 0.7.4 and public quotations of DeepSeek's price page.
#
# Unknown, and so absent: China's holidays after 2027-10-07, and the first two days of V4 Pro. deepseek-reasoner's
# off-peak rates before 2025-09-05 were no one percentage of its peak rates, so that period is left out too.
format: 1
provider: deepseek
currency: USD
hosts: [api.deepseek.com]

rules:
  plain-writes:
    times_input: {cache_write: 1}
  off-peak-daily:
    from: 2026-08-16T16:00:00Z
    until: 2026-08-22T16:00:00Z
    schedule:
      timezone: UTC
      applies_to: tokens
      windows:
        - {days: mon-sun, from: "04:00", to: "06:00", percent_off: 50}
        - {days: mon-sun, from: "10:00", to: "01:00", percent_off: 50}
  off-peak:
    from: 2026-08-22T16:00:00Z
    note: Peak hours are 01-04 and 06-10 UTC, Monday to Friday, except on China's public holidays.
    schedule:
      timezone: UTC
      applies_to: tokens
      windows:
        - {days: mon-fri, from: "00:00", to: "01:00", percent_off: 50}
        - {days: mon-fri, from: "04:00", to: "06:00", percent_off: 50}
        - {days: mon-fri, from: "10:00", to: "24:00", percent_off: 50}
        - {days: sat-sun, from: "00:00", to: "24:00", percent_off: 50}
      holidays:  # those that fall on a weekday
        - {date: 2026-09-25, percent_off: 50}
        - {date: 2026-10-01, percent_off: 50}
        - {date: 2026-10-02, percent_off: 50}
        - {date: 2026-10-05, percent_off: 50}
        - {date: 2026-10-06, percent_off: 50}
        - {date: 2026-10-07, percent_off: 50}
        - {date: 2027-01-01, percent_off: 50}
        # From the State Council's notice No. 10 of 2026-11-05, as public copies quote it.
        - {date: 2027-02-05, percent_off: 50}
        - {date: 2027-02-08, percent_off: 50}
        - {date: 2027-02-09, percent_off: 50}
        - {date: 2027-02-10, percent_off: 50}
        - {date: 2027-02-11, percent_off: 50}
        - {date: 2027-02-12, percent_off: 50}
        - {date: 2027-04-05, percent_off: 50}
        - {date: 2027-05-03, percent_off: 50}
        - {date: 2027-05-04, percent_off: 50}
        - {date: 2027-05-05, percent_off: 50}
        - {date: 2027-06-09, percent_off: 50}
        - {date: 2027-09-15, percent_off: 50}
        - {date: 2027-10-01, percent_off: 50}
        - {date: 2027-10-04, percent_off: 50}
        - {date: 2027-10-05, percent_off: 50}
        - {date: 2027-10-06, percent_off: 50}
        - {date: 2027-10-07, percent_off: 50}

every_model: [plain-writes]

models:
  deepseek-flash:
    <<: &v4
      context_window: 1_000_000
      max_output_tokens: 393_216
      endpoints: [chat_completions, messages]
      rules: [off-peak-daily, off-peak]
    name: DeepSeek V4.1 Flash
    prices:
      - &v4-1-flash
        <<: &both {checked: 2027-01-02, source: genai-prices 0.4.2 and litellm 1.115.1}
        from: 2026-09-10T04:00:00Z
        per_million: {input: 0.30, cache_read: 0.006, output: 1.20}

  deepseek-v4-flash:
    <<: *v4
    name: DeepSeek V4 Flash
    status: deprecated  # V4.1 Flash has answered to this name since 2026-09-10
    prices:
      - &v4-flash-launch
        <<: &genai-prices {checked: 2027-01-02, source: genai-prices 0.4.2}
        from: 2026-04-24
        per_million: {input: 0.14, cache_read: 0.028, output: 0.28}
      - &v4-flash {<<: *genai-prices, from: 2026-04-26T12:15:00Z, per_million: {input: 0.14, cache_read: 0.0028, output: 0.28}}
      - {<<: *genai-prices, from: 2026-08-16T16:00:00Z, per_million: {input: 0.44, cache_read: 0.014, output: 1.32}}
      - *v4-1-flash

  deepseek-v4-pro:
    <<: *v4
    name: DeepSeek V4 Pro
    prices:
      - {<<: *genai-prices, from: 2026-04-26T12:15:00Z, per_million: {input: 0.435, cache_read: 0.003625, output: 0.87}}
      - {<<: *both, from: 2026-08-16T16:00:00Z, per_million: {input: 1.32, cache_read: 0.044, output: 3.96}}

  # These two names stood for the newest model, which from 2026-04-24 was V4 Flash. They ended on 2026-07-24.
  deepseek-chat:
    name: DeepSeek Chat
    status: retired
    endpoints: [chat_completions]
    prices:
      - <<: *genai-prices
        from: 2025-02-26T16:30:00Z
        per_million: {input: 0.27, cache_read: 0.07, output: 1.10}
        schedule:
          timezone: UTC
          applies_to: tokens
          windows: [{days: mon-sun, from: "16:30", to: "00:30", percent_off: 50}]
      - &v3-1 {<<: *genai-prices, from: 2025-09-05T16:00:00Z, per_million: {input: 0.56, cache_read: 0.07, output: 1.68}}
      - &v3-2 {<<: *both, from: 2025-09-29T10:00:00Z, per_million: {input: 0.28, cache_read: 0.028, output: 0.42}}
      - *v4-flash-launch
      - *v4-flash

  deepseek-reasoner:
    name: DeepSeek Reasoner
    status: retired
    endpoints: [chat_completions]
    prices: [*v3-1, *v3-2, *v4-flash-launch, *v4-flash]
