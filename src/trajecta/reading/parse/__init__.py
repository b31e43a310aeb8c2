"""From a table and its plan to values, and from those to a Cohort."""
