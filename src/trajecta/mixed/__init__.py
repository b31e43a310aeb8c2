"""The mixed model of patients' results. The mixture method and the verdict both fit it."""
