"""The record of every item and every change, and what is made from it. docs/ledger.md describes the format."""
