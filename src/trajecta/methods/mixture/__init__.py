"""Latent classes of curves in time: a mixture of linear mixed models, with assay limits."""
