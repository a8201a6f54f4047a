"""Formal proofs of rtl/. docs/proofs.md says what each claims and assumes."""
