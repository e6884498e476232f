"""Loading transformers models, and running them on flat rows of tokens with no padding."""
