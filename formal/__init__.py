"""Formal proofs of rtl/. docs/internals/proofs.md says what each claims and assumes."""
