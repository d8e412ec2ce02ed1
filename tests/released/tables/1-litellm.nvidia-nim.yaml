# The figures are made up. The rest is as the first release wrote it.
# Converted by `billing prices import`, and not reviewed. Put your own prices in another file.
# Prices: Berri AI and contributors, MIT licence, https://github.com/BerriAI/litellm
format: 1
provider: nvidia-nim
currency: USD
imported: litellm (made-up.json)
needs_provider: true
rules:
  undated: {assumes: The source does not say since when this price has held.}
models:
  made-up:
    prices:
    - from: 1970-01-01
      checked: 2027-01-04
      source: litellm (made-up.json), citing made-up data
      rules: [undated]
      per_million: {input: 2}
      schedule:
        timezone: UTC
        applies_to: tokens
        windows:
        - {days: mon-sun, from: '00:00', to: '06:00', percent_off: 50}
    - from: 2027-06-01
      checked: 2027-01-04
      source: litellm (made-up.json), citing made-up data
      per_million: {input: 4}
      schedule:
        timezone: UTC
        applies_to: tokens
        windows:
        - {days: mon-sun, from: '00:00', to: '06:00', percent_off: 75}
