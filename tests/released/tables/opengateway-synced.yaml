# The figures are made up. The rest is as the first release wrote it.
# Written by `billing prices sync`, which keeps what is past and replaces the rest.
# Put your own prices in another file.
format: 1
provider: opengateway
currency: USD
needs_provider: true
models:
  acme/made-up:
    prices:
    - from: 2027-01-02
      checked: 2027-01-02
      source: OpenGateway's price feed
      per_million: {input: 2, output: 8}
      bands:
      - above: 2000000
        per_million: {input: 4}
      schedule:
        timezone: UTC
        dated:
        - {from: '2027-01-02T00:00:00Z', until: '2027-01-03T00:00:00Z', percent_off: 50}
    - from: 2027-01-03
      until: 2027-01-04
      checked: 2027-01-02
      source: OpenGateway's price feed
      per_million: {input: 1.5, output: 7}
      bands:
      - above: 2000000
        per_million: {input: 3}
      note: These rates are as quoted, with any discount already in them.
