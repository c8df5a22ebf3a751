"""The operator's page, which the console serves. docs/page.md describes it."""
