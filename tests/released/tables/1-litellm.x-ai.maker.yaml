# The figures are made up. The rest is as the first release wrote it.
# Converted by `billing prices import`, and not reviewed. Put your own prices in another file.
# Prices: Berri AI and contributors, MIT licence, https://github.com/BerriAI/litellm
format: 1
provider: x-ai
currency: USD
imported: litellm (made-up.json)
rules:
  undated: {assumes: The source does not say since when this price has held.}
models:
  grok-made-up:
    context_window: 2000000
    aliases: [grok-made-up-latest]
    prices:
    - from: 1970-01-01
      checked: 2027-01-04
      source: litellm (made-up.json), citing made-up data
      rules: [undated]
      per_million: {input: 1, output: 4}
      bands:
      - above: 199999
        per_million: {input: 2, output: 4}
      tiers:
        batch:
          per_million: {input: 0.5}
          long_context: false
      regions:
        eu: {multiply: 1.1}
