"""The public functions: each resolves its keywords, reads its input, computes and renders."""
