# yaml-language-server: $schema=schema.json
#
# The band, the statuses, the context windows and the endpoints are from OpenGateway's "UltraFast models" page.
# The rates and the schedules are second-hand: public clients of the gateway's price feed recorded them.
# `billing prices sync` reads the feed itself.
#
# Unknown, and so absent: the web-search price and the platform fee (put both in a contract file), holidays,
# and the discounts that the two active models had before 2026-11-05.
format: 1
provider: opengateway
currency: USD
hosts: [apis.opengateway.ai]

rules:
  input-rate:
    source: one public client of the feed
    note: Cache writes appear to cost the same as fresh input. An image is counted as input tokens.
    times_input: {cache_write: 1, image_input: 1}
  long-context:
    source: OpenGateway's UltraFast models page; the feed gives its "256K" as 256,000
    bands: [{above: 256_000, multiply: {input: 2, cache_write: 2, image_input: 2}}]

every_model: [input-rate]

models:
  deepseek/deepseek-v4.1-flash-ultrafast:
    name: DeepSeek V4.1 Flash UltraFast
    status: active
    context_window: 1_000_000
    endpoints: &endpoints [chat_completions, messages, responses]
    rules: [long-context]
    prices:
      - from: 2026-11-05
        checked: 2026-11-12
        source: &clients >-
          public clients of OpenGateway's price feed (code-yeongyu/senpi, yu1745/pi-extensions,
          shortstories/dsh-usage-popup), not the gateway itself
        note: The 70% windows have one source.
        per_million: {input: 0.30, cache_read: 0.006, output: 1.20}
        schedule:
          timezone: Asia/Seoul
          applies_to: tokens
          windows:
            - {days: mon-fri, from: "00:00", to: "10:00", percent_off: 70}
            - {days: mon-fri, from: "10:00", to: "13:00", percent_off: 30}
            - {days: mon-fri, from: "13:00", to: "15:00", percent_off: 50}
            - {days: mon-fri, from: "15:00", to: "19:00", percent_off: 30}
            - {days: mon-fri, from: "19:00", to: "24:00", percent_off: 50}
            - {days: sat-sun, from: "00:00", to: "24:00", percent_off: 70}

  deepseek/deepseek-v4.1-flash-eco:
    name: DeepSeek V4.1 Flash Eco
    prices:
      - from: 2026-11-20
        checked: 2027-01-04
        source: public clients of OpenGateway, not the gateway itself
        note: The model is older than this, the one day on which a client dates its price.
        assumes: >-
          The standing discount of 90% was last seen on 2026-11-20 and may have ended, and no band is known;
          `billing prices sync` reads the current price.
        per_million: {input: 0.30, output: 1.20}
        schedule: {timezone: UTC, windows: [{days: daily, percent_off: 90}]}

  z-ai/glm-5.3-flash-ultrafast:
    name: GLM 5.3 Flash UltraFast
    status: active
    context_window: 1_000_000
    max_output_tokens: 131_072
    endpoints: *endpoints
    rules: [long-context]
    prices:
      - from: 2026-11-05
        checked: 2026-11-05
        source: *clients
        note: The schedule has one source.
        per_million: {input: 0.15, cache_read: 0.03, output: 0.50}
        schedule:
          timezone: Asia/Seoul
          applies_to: tokens
          windows:
            - {days: mon-fri, from: "00:00", to: "10:00", percent_off: 90}
            - {days: mon-fri, from: "10:00", to: "24:00", percent_off: 50}
            - {days: sat-sun, from: "00:00", to: "24:00", percent_off: 90}

  z-ai/glm-5.3-ultrafast:
    name: GLM 5.3 UltraFast
    status: deprecated
    context_window: 1_000_000
    max_output_tokens: 131_072
    endpoints: *endpoints
    prices:
      - <<: &october
          from: 2026-10-08
          checked: 2026-10-21
          source: one public client of OpenGateway's price feed, not the gateway itself
        per_million: {input: 1.20, cache_read: 0.225, output: 6.00}

  z-ai/glm-5.2-ultrafast:
    name: GLM 5.2 UltraFast
    status: deprecated
    context_window: 1_000_000
    endpoints: *endpoints
    prices:
      - <<: *october
        per_million: {input: 2.40, cache_read: 0.45, output: 12.00}

  moonshotai/kimi-k3-ultrafast:
    name: Kimi K3 UltraFast
    status: deprecated
    context_window: 262_144
    endpoints: *endpoints
    prices:
      - <<: *october
        assumes: This price is unconfirmed, as it equals the built-in fallback of the one client that shows it.
        per_million: {input: 3, cache_read: 0.30, output: 15}
