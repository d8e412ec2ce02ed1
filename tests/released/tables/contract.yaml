# A contract in format 1, with every key that the first release reads. Its figures are made up.
format: 1
contract: annual
note: Made up.
terms:
  - {provider: acme, from: 2026-01-01, tiers: reserved, per_million: {input: 1.25}, note: Made up.}
  - {provider: acme, from: 2026-01-01, per_thousand: {file_search: 2}, per_unit: {image: 0.04}}
  - {provider: acme, from: 2026-01-01, projects: [chat], default_tier: priority}
  - {provider: acme, from: 2026-01-01, projects: [resold], name: platform fee, percent_on: 3}
  - provider: acme
    models: [acme-large-2026-06-01]
    from: 2026-07-01
    until: 2026-08-01
    percent_off: 15
    applies_to: tokens
statement:
  by: customer
  issuer: Example Co
  currency: EUR
  markup_percent: 10
  fees: [{name: Support, per_month: 50, from: 2026-01-01, until: 2027-01-01}]
  credits: [{name: Welcome, amount: 5, date: 2026-06-15}]
  tax: {name: VAT, percent: 20}
  accounts: {north: {name: North, markup_percent: 0}}
